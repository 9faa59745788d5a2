package tool

import (
	"context"

	"baihu/internal/gate"
)

func extensionTools(context.Context, *gate.Turn) []Tool { return nil }
