package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// The rules here are for the spellings by which Windows opens something else than a name seems to say.
// They do not depend on the system that they run on, so that every system tests them.

func isWindowsSeparator(r rune) bool { return r == '/' || r == '\\' }

func hasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// checkWindowsName allows relative paths, and full ones from a drive letter, made of plain names.
func checkWindowsName(name string) Decision {
	rest := strings.ReplaceAll(name, `\`, "/")
	switch {
	case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "/??/"):
		return deny("F1", "%q is a network or device path; use a relative path in the workspace", name)
	case strings.HasPrefix(rest, "/"), hasDrive(rest) && !strings.HasPrefix(rest[2:], "/"):
		return deny("F1", "%q depends on the current drive or its folder; use a relative path in the workspace", name)
	case hasDrive(rest):
		rest = rest[2:]
	}
	for part := range strings.SplitSeq(rest, "/") {
		switch {
		case part == "." || part == "..":
		case strings.Contains(part, ":"):
			return deny("F1", "%q names an alternate data stream; use a name with no colon", name)
		case strings.HasSuffix(part, ".") || strings.HasSuffix(part, " "):
			return deny("F1", "Windows drops the dot or space that ends %q; leave it out", part)
		case IsWindowsDevice(part):
			return deny("F1", "%q is a device on Windows, whatever its extension; use another name", part)
		}
	}
	return allow("F1", "")
}

// IsWindowsDevice reports whether Windows takes a file name for a device.
func IsWindowsDevice(part string) bool {
	stem, _, _ := strings.Cut(part, ".")
	switch stem = strings.ToUpper(strings.TrimRight(stem, " ")); stem {
	case "CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$":
		return true
	}
	isPort := strings.HasPrefix(stem, "COM") || strings.HasPrefix(stem, "LPT")
	return isPort && slices.Contains(strings.Split("123456789¹²³", ""), stem[3:])
}

// windowsSystemDirs are to Windows what [SystemDirs] are elsewhere. AppData holds other programs'
// credentials, and the folder whose programs start at each login.
func windowsSystemDirs(ownerHome string) []string {
	dirs := []string{ownerHome + `\AppData`}
	drives := []string{"C:"}
	if hasDrive(ownerHome) && !strings.EqualFold(ownerHome[:2], drives[0]) {
		drives = append(drives, ownerHome[:2])
	}
	for _, drive := range drives {
		for _, name := range []string{"Windows", "Program Files", "Program Files (x86)", "ProgramData"} {
			dirs = append(dirs, drive+`\`+name)
		}
	}
	return dirs
}

// shortNameIn returns a component of resolved that is an 8.3 alias, as GIT~1 is of .git, or "". An alias
// opens a file although its folder does not list it, so a file that is really called a~1 passes.
func (p Paths) shortNameIn(resolved string) string {
	if !p.windows {
		return ""
	}
	// The way to the workspace is the owner's spelling.
	for path := resolved; strings.Contains(path, "~") && !p.Contains(path, p.Workspace); {
		cut := strings.LastIndexFunc(path, isWindowsSeparator)
		if cut < 0 {
			break
		}
		if part := path[cut+1:]; strings.Contains(part, "~") && p.files.Exists(path) {
			entries, _ := p.files.ReadDir(filepath.Clean(path[:cut+1]))
			if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), part) }) {
				return part
			}
		}
		path = path[:cut]
	}
	return ""
}
