//go:build linux

package keys

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"baihu/internal/testenv"
)

// peakOfPush returns baihu's highest resident memory, in MiB, once it has carried a push of that size.
func peakOfPush(t testing.TB, megabytes int) int {
	w := newWorld(t, "auto")
	w.host("acme/site", ":")
	w.outside(w.repositories, "git -C acme/site.git config receive.unpackLimit 1") // Or the server compresses it all again.
	w.Run("exec", "git clone -q https://code.example/acme/site.git").Want(0)
	w.outside(w.Workspace+"/site", fmt.Sprintf(
		"git config core.compression 0; git config core.bigFileThreshold 1m; head -c %dM /dev/urandom >big; git add .; git commit -qm two; rm big", megabytes))
	w.Run("exec", "git -C site tag stored").Want(0) // Copying for undo takes memory of its own.
	w.Write("push.sh", "git -C site push -q && echo PUSHED; until [ -e measured ]; do sleep 0.05; done")
	p := w.Terminal("exec", "sh push.sh")
	p.Expect("push the branch main", "[N]o: ")
	p.Type("o\r")
	p.Expect("PUSHED")
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid)))), "VmHWM:")
	var kilobytes int
	must(fmt.Sscan(rest, &kilobytes))
	w.Write("measured", "")
	p.Wait()
	return kilobytes >> 10
}

func TestAPushStreams(t *testing.T) {
	if small, large := peakOfPush(t, 2), peakOfPush(t, 128); large > small+32 {
		t.Errorf("the peak is %d MiB for a push of 2 MiB, and %d MiB for one of 128", small, large)
	}
}

func BenchmarkPushMemory(b *testing.B) {
	for _, megabytes := range []int{2, 1024} {
		b.ReportMetric(float64(peakOfPush(b, megabytes)), fmt.Sprintf("peak-MiB/%dMiB", megabytes))
	}
}

// BenchmarkClone takes turns between git alone and baihu exec, from one server on loopback.
func BenchmarkClone(b *testing.B) {
	goRoot := strings.TrimSpace(newWorld(b, "auto").outside(".", testenv.Program(b, "go")+" env GOROOT"))
	for name, fill := range map[string]string{"source": "cp -RL " + goRoot + "/src/cmd .; chmod -R u+w .", "blob": "head -c 100M /dev/urandom >big"} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b, "auto")
			w.host("acme/site", fill)
			w.outside(w.repositories, "git -C acme/site.git repack -adq")
			address := "https://" + w.secure.Listener.Addr().String() + "/acme/site.git"
			alone := fmt.Sprintf("git -c http.sslCAInfo=%s -c 'http.extraHeader=Authorization: Basic %s' clone -q %s",
				w.rootsFile, base64.StdEncoding.EncodeToString([]byte("me:"+token)), address)
			timed := func(clone func()) float64 {
				w.outside(w.Workspace, "rm -rf site ../state/workspaces")
				start := time.Now()
				clone()
				return time.Since(start).Seconds()
			}
			var outside, inside, gitInside, scratch []float64
			for b.Loop() {
				outside = append(outside, timed(func() { w.outside(w.Workspace, alone) }))
				// Undo keeps no copy of the scratch area.
				scratch = append(scratch, timed(func() { w.script("cd $HOME; git clone -q " + address).Want(0) }))
				inside = append(inside, timed(func() {
					var start, end float64
					must(fmt.Sscan(w.script("date +%s.%N; git clone -q "+address+" && date +%s.%N").Want(0).Stdout, &start, &end))
					gitInside = append(gitInside, end-start)
				}))
			}
			median := func(times []float64) float64 { slices.Sort(times); return times[len(times)/2] }
			b.ReportMetric(median(outside), "s-outside")
			b.ReportMetric(median(gitInside)/median(outside), "x-git")
			b.ReportMetric(median(scratch)/median(outside), "x-exec-scratch")
			b.ReportMetric(median(inside)/median(outside), "x-exec")
		})
	}
}
