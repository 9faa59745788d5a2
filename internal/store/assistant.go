package store

const assistantSchema = noteSchema + scheduleSchema
