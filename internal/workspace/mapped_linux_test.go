package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOlderKernelsMapsGiveTheSameMappings(t *testing.T) {
	var want []mapping
	for name, kind := range map[string]int{"shared file": unix.MAP_SHARED, "private": unix.MAP_PRIVATE} {
		file, err := os.Create(filepath.Join(t.TempDir(), name))
		if err != nil {
			t.Fatal(err)
		}
		memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, kind)
		if file.Close(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		if kind == unix.MAP_SHARED {
			want, err = mappingsOf("self", make([]byte, unix.PathMax))
			if err != nil || len(want) != 1 || want[0].name != file.Name() {
				t.Fatalf("got %v, %v", want, err)
			}
		}
	}
	listing, err := os.Open("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	defer listing.Close()
	if got, err := readMappings(listing); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
