//go:build unix

package core

import (
	"strings"
	"testing"

	mt "baihu/internal/modeltest"
)

func TestAWarningIsGivenOnceThoughAConversationHasAnotherWorkspace(t *testing.T) {
	o, _ := setUp(t, mt.Anthropic, "[nonsense]\n", mt.Text("One."), mt.Text("Two."))
	o.Run("agent", "-m", "one", "--conversation", "c", "--workspace", t.TempDir()).Want(0)
	if warnings := o.Run("agent", "-m", "two", "--conversation", "c").Want(0, "Two.").Stderr; strings.Count(warnings, "warning:") != 1 {
		t.Error(warnings)
	}
}
