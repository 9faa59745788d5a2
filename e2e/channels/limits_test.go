//go:build unix

package channels

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"baihu/e2e/harness"
	mt "baihu/internal/modeltest"
)

func TestSendFileTakes50MiBAndNoMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, newTelegram)
	for name, size := range map[string]int64{"fits.bin": 50 << 20, "over.bin": 50<<20 + 1} {
		w.user.Write(name, "")
		w.want(os.Truncate(filepath.Join(w.user.Workspace, name), size), nil, "growing "+name)
		w.replies.Store(name, mt.Calls(call("send_file", object{"path": name})))
	}
	w.run(w.owner)
	w.say("over.bin")
	harness.WantText(t, w.await("result: ").text, "larger than the 50 MiB")
	w.say("fits.bin")
	w.await("on its way")
	w.settle()
	var sizes []int
	for _, m := range w.all() {
		if m.file != nil {
			sizes = append(sizes, len(m.file))
		}
	}
	w.want(fmt.Sprint(sizes), fmt.Sprint([]int{50 << 20}), "the sizes of the files that were sent")
}
