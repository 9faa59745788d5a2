package config_test

import (
	"baihu/internal/app"
	"baihu/internal/config"
)

func init() { config.BuiltInChannels = app.ConfigOptions(nil).Channels }
