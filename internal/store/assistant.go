package store

const assistantSchema = noteSchema + wordSchema + scheduleSchema
