package config

// BuiltInChannels is set from outside, since the services import this package.
var BuiltInChannels []ChannelSection
