//go:build linux && !amd64

package sandbox

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// auditArch is 0 where the filter has not been written for the machine, and so no tier works.
var auditArch, privateCalls = func() (arch uint32, private []uint32) {
	switch runtime.GOARCH {
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64, nil
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64, nil
	case "arm":
		// cacheflush, set_tls and get_tls, without which no program starts.
		return unix.AUDIT_ARCH_ARM, []uint32{0xf0002, 0xf0005, 0xf0006}
	}
	return 0, nil
}()

// Files are supervised only on 64-bit ARM and RISC-V, which number their calls alike. The second
// leaves sysRenameat unused.
const sysRenameat, sysFstatat = 38, 79

// Where these are among the registers that ptrace gives.
var argumentRegisters, stackRegister = func() ([2]int, int) {
	if runtime.GOARCH == "riscv64" {
		return [2]int{10, 11}, 2
	}
	return [2]int{0, 1}, 31
}()

var linkCalls = []uintptr{unix.SYS_LINKAT}

var legacyTimeCalls []uintptr

func legacyRules() []rule     { return each(askSupervisor, sysRenameat) }
func legacyReadRules() []rule { return nil }
func legacyTempRules() []rule { return nil }

func (n *notification) modernise() {
	if n.call == sysRenameat {
		n.call, n.args[4] = unix.SYS_RENAMEAT2, 0
	}
}
