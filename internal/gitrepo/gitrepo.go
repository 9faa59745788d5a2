// Package gitrepo reads as much of a git repository as it takes to tell whose a file's content is. A
// command may have written any part of the repository, so only hashes are believed.
package gitrepo

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Git runs git with arguments where it can change nothing and reach nobody.
type Git func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error

// Repository is a git directory that is open.
type Repository struct {
	Dir *os.Root
	Git Git
}

func (r Repository) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	return r.Git(ctx, append([]string{"--no-replace-objects", "--git-dir", r.Dir.Name()}, args...), stdin, stdout)
}

// maxFileBytes is the largest index or list of references that is read.
const maxFileBytes = 256 << 20

// read returns nil for anything but a regular file.
func (r Repository) read(name string) []byte {
	file, err := r.Dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil
	}
	content := make([]byte, info.Size())
	n, _ := io.ReadFull(file, content)
	return content[:n]
}

// TipFiles lists the files that [Repository.Tips] goes by. Some may not exist.
func (r Repository) TipFiles() []string {
	names := []string{"HEAD", "FETCH_HEAD", "packed-refs"}
	for _, dir := range []string{"refs", "reftable"} {
		_ = fs.WalkDir(r.Dir.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				names = append(names, name)
			}
			return nil
		})
	}
	return names
}

// Tips returns the names of the objects that the repository's branches, tags and heads point to, sorted.
func (r Repository) Tips(ctx context.Context) []string {
	var listed strings.Builder
	for _, name := range r.TipFiles() {
		if !strings.HasPrefix(name, "reftable/") {
			listed.Write(append(r.read(name), '\n'))
		}
	}
	if _, err := r.Dir.Lstat("reftable"); err == nil {
		_ = r.git(ctx, nil, &listed, "show-ref", "--head") // It fails if there are none.
	}
	var tips []string
	for line := range strings.Lines(listed.String()) {
		if name := line[:strings.IndexAny(line+"\n", " \t\r\n")]; isName(name) {
			tips = append(tips, name)
		}
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

func isName(text string) bool {
	return (len(text) == 2*sha1.Size || len(text) == 2*sha256.Size) && strings.Trim(text, "0123456789abcdef") == ""
}

// newHash returns the hash whose sums have size bytes.
func newHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// nameOf returns the name that git gives an object, as size bytes.
func nameOf(kind string, content []byte, size int) []byte {
	h := newHash(size)
	fmt.Fprintf(h, "%s %d\x00", kind, len(content))
	h.Write(content)
	return h.Sum(nil)
}

// File is a version of a file in a work tree. The content of a symlink is its target.
type File struct {
	// Path is from the top of the work tree, with slashes.
	Path    string
	Mode    fs.FileMode
	Content []byte
}

// The modes that git records.
const (
	modeFile       = 0o100644
	modeExecutable = 0o100755
	modeSymlink    = 0o120000
	modeTree       = 0o040000
)

func gitMode(mode fs.FileMode) uint32 {
	switch {
	case mode&fs.ModeSymlink != 0:
		return modeSymlink
	case mode&0o100 != 0:
		return modeExecutable
	}
	return modeFile
}

// names returns what git may call the file's content: it may have changed the line ends on the way out.
func (f File) names(size int) []string {
	unix := strings.ReplaceAll(string(f.Content), "\r\n", "\n")
	return []string{string(nameOf("blob", f.Content, size)), string(nameOf("blob", []byte(unix), size))}
}

// WorkTree says where a work tree has its git directories. Its zero value is none.
type WorkTree struct {
	Top string
	// GitDir has the work tree's HEAD and index. It is CommonDir, or lies in it.
	GitDir, CommonDir string
}
