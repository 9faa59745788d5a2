package atomicfile

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
)

func TestS2WindowsACLAdmitsTheOwnerAlone(t *testing.T) {
	root := tempRoot(t)
	entries := func(name string) int {
		descriptor, err := windows.GetNamedSecurityInfo(filepath.Join(root.Name(), name), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
		must(t, err)
		return strings.Count(descriptor.String(), "(A;")
	}
	must(t, Write(root, "key", []byte("x"), 0o600))
	must(t, Write(root, "open", []byte("x"), 0o644))
	must(t, root.Mkdir("state", 0o700))
	must(t, root.WriteFile("state/before", nil, 0o600))
	must(t, Restrict(filepath.Join(root.Name(), "state")))
	must(t, root.WriteFile("state/after", nil, 0o600))
	for name, private := range map[string]bool{"key": true, "state": true, "state/before": true, "state/after": true, "open": false} {
		if count := entries(name); (count == 1) != private {
			t.Errorf("%s admits %d accounts", name, count)
		}
	}
	wantContent(t, root, "key", "x")
}
