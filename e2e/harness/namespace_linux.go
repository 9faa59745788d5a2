package harness

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// InNamespace runs the test again as root of a user namespace, with the further namespaces that flags
// name, and is true only there.
func InNamespace(t *testing.T, flags uintptr) bool {
	const inside = "BAIHU_TEST_IN_NAMESPACE"
	if os.Getenv(inside) != "" {
		return true
	}
	t.Parallel()
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), inside+"=1", "BAIHU_TEST_BINARY="+Binary)
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | flags,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := again.CombinedOutput()
	if again.Process == nil {
		t.Skipf("needs namespaces: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}
