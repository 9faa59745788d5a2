// Package store keeps baihu's state in one SQLite database, which all processes of an owner share.
// A write has reached the disk when its method returns.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"baihu/internal/hint"
	"baihu/internal/policy"
)

// busyTimeout is how long a write waits for another process's.
const busyTimeout = 15 * time.Second

// ErrDiskFull is the cause when a write found no room.
var ErrDiskFull = errors.New("the disk is full")

// Store is the open database. It is safe for concurrent use.
type Store struct {
	home, path string
	// migrations is a folder of [migrationFiles].
	migrations string
	db         *sql.DB

	// mu guards the one connection.
	mu sync.Mutex
	tx tx

	queueMu sync.Mutex
	queue   []*write
}

// Home is the directory that it was opened in.
func (s *Store) Home() string { return s.home }

// Path returns the database file of a home directory.
func Path(home string) string { return filepath.Join(home, policy.StateFolder, "baihu.db") }

// Open opens the database in home, creating it or bringing its schema up to date.
func Open(home string) (*Store, error) {
	return open(&Store{home: home, path: Path(home), migrations: "migrations/baihu"})
}

// OpenUntilExit is [Open] for a short process, which need not close it. Closing would copy the log
// into the database and remove it, and the next process would sync a new, growing file at several
// times the cost. So the log is left, as safe as ever, and kept short, since that process must read it.
func OpenUntilExit(home string) (*Store, error) {
	s, err := Open(home)
	if err == nil {
		err = s.read(func(t *tx) error { return t.script("PRAGMA wal_autocheckpoint = 128") })
	}
	return s, err
}

func open(s *Store) (*Store, error) {
	if err := s.open(); err != nil {
		s.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Store) open() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	// SQLite would make the file readable by everyone. Its other files copy this one's mode. An
	// existing file is not opened: closing it would drop the locks that this process holds on it.
	if file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	addFunctions()
	_, _ = sqlite.Fdatasync(true) // As durable as fsync, and quicker. Not every system has it.
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/")}
	var err error
	if s.db, err = sql.Open("sqlite", location.String()+"?_busy_timeout="+fmt.Sprint(busyTimeout.Milliseconds())); err != nil {
		return err
	}
	if s.tx.conn, err = s.db.Conn(context.Background()); err != nil {
		return err
	}
	s.tx.statements = map[string]*sql.Stmt{}
	// Two processes that switch a new file to WAL at once get "busy" with no waiting.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(5 * time.Millisecond) {
		err = s.tx.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8000000")
		if code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		return err
	}
	return s.migrate()
}

// Close closes the database.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range s.tx.statements {
		statement.Close()
	}
	if s.tx.conn != nil {
		s.tx.conn.Close()
	}
	if s.db != nil {
		s.db.Close()
	}
}

// ReleaseMemory gives back the cache that a burst of work has filled.
func (s *Store) ReleaseMemory() {
	_ = s.read(func(t *tx) error { return t.exec("PRAGMA shrink_memory") })
}

func code(err error) int {
	if sqliteErr, ok := errors.AsType[*sqlite.Error](err); ok {
		if sqliteErr.Code() == sqlite3.SQLITE_IOERR_SHMSIZE {
			return sqlite3.SQLITE_FULL
		}
		return sqliteErr.Code() & 0xff
	}
	return 0
}

// explain puts a failure of the database in the owner's terms. Other errors pass unchanged.
func (s *Store) explain(err error) error {
	switch code(err) {
	case 0:
		return err
	case sqlite3.SQLITE_FULL:
		return hint.With(fmt.Errorf("cannot write to %s: %w", s.path, ErrDiskFull), "free some space and try again; what was stored before is intact")
	case sqlite3.SQLITE_IOERR:
		return hint.With(fmt.Errorf("cannot use %s: %w", s.path, err), "check that the disk is not full or failing; what was stored before is intact")
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		advice := "restore it from a backup, or move it away, with its -wal file, to start afresh"
		if s.home == "" { // Backups hold no checkpoints.
			advice = "move it away to start afresh, without the earlier turns to undo"
		}
		return hint.With(fmt.Errorf("%s is damaged: %w", s.path, err), "%s", advice)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return hint.With(fmt.Errorf("cannot write to %s: %w", s.path, err), "make it and its folder writable by this user, and check that the disk is not full")
	case sqlite3.SQLITE_BUSY:
		return hint.With(fmt.Errorf("%s has been locked by another program for %s", s.path, busyTimeout), "close that program and try again")
	}
	return fmt.Errorf("%s: %w", s.path, err)
}
