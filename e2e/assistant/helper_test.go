//go:build unix

package assistant

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

// BenchmarkHelpers has each helper wait half a second for its model.
func BenchmarkHelpers(b *testing.B) {
	server := mt.StartScript(b, func(r mt.Request) mt.Reply {
		if r.Last().Text == "ponder" {
			time.Sleep(500 * time.Millisecond)
		}
		return obedient(r)
	}, mt.Options{Unrecorded: true})
	o := harness.NewOwner(b).Configure(server.TOML(mt.OpenAI))
	for _, count := range []int{1, 8} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				ask(o, slices.Repeat([]string{`!delegate {"task":"ponder"}`}, count)...).Want(0, "Noted.")
			}
		})
	}
}
