package sandbox

import (
	"fmt"
	"strings"

	"baihu/internal/sorting"
)

// seatbeltBase denies everything but what any program needs from macOS in order to start. Looking at
// other processes is denied by name, so as not to depend on the default covering it.
const seatbeltBase = `(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.tcsm_") (sysctl-name-prefix "net.routetable.")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.usrstack64" "machdep.ptrauth_enabled"
  "kern.ngroups" "kern.secure_kernel" "kern.bootargs" "sysctl.proc_cputype" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.opendirectoryd.membership"))
(allow ipc-posix-sem)
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/private/etc/hosts" "/private/etc/passwd"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))
`

// seatbeltTrust admits the service that checks certificates. That fetches the addresses which a certificate
// names, from outside the sandbox, so a command could send data out by it (C6).
const seatbeltTrust = `(allow mach-lookup (global-name "com.apple.trustd.agent"))
`

// seatbeltProfile writes the macOS profile for a view. Commands can connect to the proxy, and to the
// Unix sockets in temp, where only they make any.
func seatbeltProfile(v view, temp, proxyPort string, systemTrust bool) string {
	type entry struct{ path, rule string }
	var entries []entry
	for rule, paths := range map[string][]string{
		"allow file-read* file-map-executable":             v.Read,
		"allow file-read* file-map-executable file-write*": v.Write,
		"deny file-read* file-map-executable file-write*":  v.Hidden,
	} {
		for _, path := range paths {
			entries = append(entries, entry{path, rule})
		}
	}
	// The last rule that matches wins, so a path comes after those that it lies in.
	sorting.By(entries, func(a, b entry) int { return strings.Compare(a.path+"\x00"+a.rule, b.path+"\x00"+b.rule) })
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	profile := strings.Builder{}
	profile.WriteString(seatbeltBase)
	if systemTrust {
		profile.WriteString(seatbeltTrust)
	}
	fmt.Fprintf(&profile, "(allow network-bind network-inbound network-outbound (subpath \"%s\"))\n", quote.Replace(temp))
	for _, e := range entries {
		fmt.Fprintf(&profile, "(%s (subpath \"%s\"))\n", e.rule, quote.Replace(e.path))
	}
	for _, dir := range v.pinned() {
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal \"%s\"))\n", quote.Replace(dir))
	}
	fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%s\"))\n", proxyPort)
	return profile.String()
}
