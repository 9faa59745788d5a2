// Package wake tells a process that another has changed something, so that it need not poll.
package wake

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// pollInterval is used only where the system has no watch to spare.
const pollInterval = 2 * time.Second

// Watch returns a channel that gets a value soon after anything directly in one of dirs changes, until
// ctx ends. It may also get one for no reason.
func Watch(ctx context.Context, dirs ...string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	var events <-chan fsnotify.Event
	var failures <-chan error
	var ticks <-chan time.Time
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		context.AfterFunc(ctx, func() { watcher.Close() })
		events, failures = watcher.Events, watcher.Errors
	}
	for _, dir := range dirs {
		if err == nil {
			_ = os.MkdirAll(dir, 0o700) // Adding it fails if this has.
			err = watcher.Add(dir)
		}
	}
	if err != nil {
		ticks = time.Tick(pollInterval)
	}
	go func() {
		for ctx.Err() == nil {
			select {
			case <-events:
			case <-failures: //nolint:errcheck // Events may have been lost, so it counts as a change.
			case <-ticks:
			case <-ctx.Done():
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed
}

// Nudge wakes whoever watches dir.
func Nudge(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "nudge"), []byte("\n"), 0o600)
}
