package store

const extensionSchema = ``
