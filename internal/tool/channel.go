package tool

import (
	"context"

	"baihu/internal/gate"
)

func channelTools(context.Context, *gate.Turn) []Tool { return nil }
