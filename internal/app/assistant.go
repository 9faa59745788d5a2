package app

import "baihu/internal/gate"

func addAssistant(*gate.Gate) error { return nil }
