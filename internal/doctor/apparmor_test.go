package doctor

import (
	"strings"
	"testing"
)

func TestAppArmorProfileTakesThePathAsText(t *testing.T) {
	if got := AppArmorProfile(`/opt/a b/*{x}"`); !strings.Contains(got, `profile baihu "/opt/a b/\*\{x\}\"" flags`) {
		t.Errorf("got\n%s", got)
	}
}
