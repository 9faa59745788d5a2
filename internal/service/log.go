package service

import (
	"io"
	"os"
	"path/filepath"
	"sync"

	"baihu/internal/atomicfile"
)

// maxLogBytes is about 30,000 turns.
const maxLogBytes = 8 << 20

// Log returns where a daemon is to log. launchd never rotates the file that it gives as stderr, so for that
// one the daemon does, and keeps one older file.
func Log(home string, stderr *os.File) io.Writer {
	path := logPath(Daemon{Home: home})
	named, err := os.Stat(path)
	if given, _ := stderr.Stat(); err != nil || !os.SameFile(named, given) {
		return stderr
	}
	log := &rotatingLog{file: stderr, path: path}
	log.rotate() // A daemon that fails at each start logs nothing itself.
	return log
}

type rotatingLog struct {
	sync.Mutex
	file *os.File
	path string
}

func (l *rotatingLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.rotate()
	return l.file.Write(line)
}

// rotate copies and empties the file, since stdout and a panic's report go to the same one. On a full disk
// the copy is left out, and the room is made all the same.
func (l *rotatingLog) rotate() {
	if info, err := l.file.Stat(); err != nil || info.Size() < maxLogBytes {
		return
	}
	if home, err := os.OpenRoot(filepath.Dir(l.path)); err == nil {
		defer home.Close()
		name := filepath.Base(l.path)
		_ = atomicfile.Stream(home, name+".1", 0o600, func(older io.Writer) error {
			full, err := home.Open(name)
			if err != nil {
				return err
			}
			defer full.Close()
			_, err = io.Copy(older, full)
			return err
		})
	}
	if l.file.Truncate(0) == nil {
		_, _ = l.file.Seek(0, io.SeekStart)
	}
}
