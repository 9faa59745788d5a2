package tunnel

import "syscall"

// A tunnel that outlived baihu would lead to whatever took the port next.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
