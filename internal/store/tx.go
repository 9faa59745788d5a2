package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// tx runs statements on the connection. Each is prepared once.
type tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func (t *tx) prepared(query string) (*sql.Stmt, error) {
	if statement := t.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.statements[query] = statement
	}
	return statement, err
}

// script runs several statements that are needed once.
func (t *tx) script(statements string) error {
	_, err := t.conn.ExecContext(context.Background(), statements)
	return err
}

func (t *tx) run(query string, args ...any) (sql.Result, error) {
	statement, err := t.prepared(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.run(query, args...)
	return err
}

// insert returns the new row's ID.
func (t *tx) insert(query string, args ...any) (int64, error) {
	result, err := t.run(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// change reports whether any row was changed.
func (t *tx) change(query string, args ...any) (bool, error) {
	result, err := t.run(query, args...)
	if err != nil {
		return false, err
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

// columns are the places that a row is scanned into.
type columns []any

// row scans the first row, if there is one.
func (t *tx) row(into columns, query string, args ...any) (found bool, _ error) {
	statement, err := t.prepared(query)
	if err != nil {
		return false, err
	}
	if err = statement.QueryRow(args...).Scan(into...); errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// rows scans each row into a new T.
func rows[T any](t *tx, into func(*T) columns, query string, args ...any) ([]T, error) {
	statement, err := t.prepared(query)
	if err != nil {
		return nil, err
	}
	cursor, err := statement.Query(args...)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	all := []T{}
	for cursor.Next() {
		var item T
		if err := cursor.Scan(into(&item)...); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, cursor.Err()
}

func (s *Store) read(query func(*tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.explain(query(&s.tx))
}

// list is [rows] as a read of its own.
func list[T any](s *Store, into func(*T) columns, query string, args ...any) (all []T, err error) {
	err = s.read(func(t *tx) error {
		all, err = rows(t, into, query, args...)
		return err
	})
	return all, err
}

// get is [tx.row] as a read of its own.
func (s *Store) get(into columns, query string, args ...any) (found bool, err error) {
	err = s.read(func(t *tx) error {
		found, err = t.row(into, query, args...)
		return err
	})
	return found, err
}

// exec is one statement as a write of its own.
func (s *Store) exec(query string, args ...any) error {
	return s.write(func(t *tx) error { return t.exec(query, args...) })
}

// write is a change that waits for its transaction.
type write struct {
	change func(*tx) error
	done   bool
	err    error
}

// apply turns a panic into this change's error, so that it is rolled back and the others in its transaction are not lost.
func (w *write) apply(t *tx) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("baihu met a fault of its own while writing: %v", cause)
		}
	}()
	return w.change(t)
}

// write makes a change whole or not at all. Changes that queue up while the disk is busy share the
// next transaction, so many conversations at once cost fewer syncs each, not more waiting.
func (s *Store) write(change func(*tx) error) error { return s.await(s.enqueue(change)) }

// enqueue has the next transaction make a change.
func (s *Store) enqueue(change func(*tx) error) *write {
	w := &write{change: change}
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	s.queue = append(s.queue, w)
	return w
}

func (s *Store) await(w *write) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !w.done {
		s.queueMu.Lock()
		batch := s.queue
		s.queue = nil
		s.queueMu.Unlock()
		err := s.tx.commit(batch)
		for _, member := range batch {
			if member.done = true; member.err == nil {
				member.err = err
			}
		}
	}
	return s.explain(w.err)
}

func (t *tx) commit(batch []*write) (err error) {
	if err := t.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = t.exec("ROLLBACK") // Some failures have rolled back already.
		}
	}()
	if len(batch) == 1 {
		if err := batch[0].apply(t); err != nil {
			return err
		}
		return t.exec("COMMIT")
	}
	for _, w := range batch {
		if err := t.exec("SAVEPOINT member"); err != nil {
			return err
		}
		if w.err = w.apply(t); w.err != nil && t.exec("ROLLBACK TO member") != nil {
			return w.err
		}
		if err := t.exec("RELEASE member"); err != nil {
			return err
		}
	}
	return t.exec("COMMIT")
}
