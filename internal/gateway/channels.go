package gateway

func channelRoutes() []Route { return nil }
