package app

import "baihu/internal/gate"

func addExtensions(*gate.Gate) error { return nil }
