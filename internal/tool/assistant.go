package tool

import (
	"context"

	"baihu/internal/gate"
)

func assistantTools(context.Context, *gate.Turn) []Tool { return nil }
