// Package sorting sorts lists of structs. Package slices would compile a sort of its own for each type, at 20 KiB of binary apiece.
package sorting

import "sort"

// By sorts a list in place, and keeps equal items as they were.
func By[T any](list []T, compare func(a, b T) int) {
	sort.SliceStable(list, func(i, j int) bool { return compare(list[i], list[j]) < 0 })
}
