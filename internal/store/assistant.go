package store

const assistantSchema = ``
