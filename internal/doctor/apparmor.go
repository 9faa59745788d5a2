package doctor

import (
	"fmt"
	"strings"
)

// AppArmorProfile returns a profile that lets the binary at path make user namespaces, which Ubuntu
// reserves for programs that have one. It takes no other right away and gives none.
func AppArmorProfile(path string) string {
	var literal strings.Builder
	for _, r := range path {
		if strings.ContainsRune(`\"*?[]{}^@`, r) {
			literal.WriteByte('\\')
		}
		literal.WriteRune(r)
	}
	return fmt.Sprintf(`# Lets baihu use its namespaces sandbox. Its commands cannot make namespaces: seccomp forbids that.
abi <abi/4.0>,
include <tunables/global>

profile baihu "%s" flags=(unconfined) {
  userns,

  include if exists <local/baihu>
}
`, literal.String())
}
