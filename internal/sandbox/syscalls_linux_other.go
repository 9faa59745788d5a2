//go:build linux && !amd64

package sandbox

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// auditArch is 0 where the filter has not been written for the machine, and so no tier works.
var auditArch, largeFileFlag, privateCalls = func() (arch, largeFile uint32, private []uint32) {
	switch runtime.GOARCH {
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64, 0x20000, nil
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64, 0x8000, nil
	case "arm":
		// cacheflush, set_tls and get_tls, without which no program starts.
		return unix.AUDIT_ARCH_ARM, 0x20000, []uint32{0xf0002, 0xf0005, 0xf0006}
	}
	return 0, 0, nil
}()

// The 64-bit machines here have no legacy calls, and the Landlock tier runs on no others.
func legacyRules() []rule { return nil }

func (*notification) modernise() {}
