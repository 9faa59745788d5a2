package markup

import (
	"strings"
	"testing"
)

func TestTextThatIsBuiltToBlowUpStaysItsSize(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("|a", 1000) + "|\n" + strings.Repeat("|-", 1000) + "|\n" + strings.Repeat("x\n", 1000),
		"[a]: ftp://" + strings.Repeat("x", 5000) + "\n\n" + strings.Repeat("[a] ", 1000),
	} {
		if size := len(strings.Join(Telegram.Split(Parse(text), 4096), "")); size > 2*len(text) {
			t.Errorf("%d bytes became %d", len(text), size)
		}
	}
}
