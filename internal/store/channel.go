package store

const channelSchema = ``
