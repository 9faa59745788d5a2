package schedule

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// wallClock has the kernel watch the time of day. Go's timers stand still during a suspend, and do not
// follow the clock when it is set.
type wallClock struct {
	timer *os.File
	rang  chan struct{}
}

func newWallClock(ctx context.Context) (Clock, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a timer: %w", err)
	}
	c := wallClock{os.NewFile(uintptr(fd), "timer"), make(chan struct{}, 1)}
	context.AfterFunc(ctx, func() { c.timer.Close() })
	go func() {
		for {
			if _, err := c.timer.Read(make([]byte, 8)); err != nil && !errors.Is(err, unix.ECANCELED) {
				return
			}
			c.ring()
		}
	}()
	return c, nil
}

func (c wallClock) ring() {
	select {
	case c.rang <- struct{}{}:
	default:
	}
}

func (wallClock) Now() time.Time { return time.Now().Round(0) }

func (c wallClock) Alarm(at time.Time) (<-chan struct{}, error) {
	var spec unix.ItimerSpec
	if !at.IsZero() {
		// A year at most, which a 32-bit kernel's time can hold.
		spec.Value = unix.NsecToTimespec(time.UnixMilli(min(at.UnixMilli(), time.Now().AddDate(1, 0, 0).UnixMilli())).UnixNano())
	}
	raw, err := c.timer.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := raw.Control(func(fd uintptr) {
		err = unix.TimerfdSettime(int(fd), unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &spec, nil)
	})
	if errors.Is(err, unix.ECANCELED) { // The clock was set since the last read. The timer is armed all the same.
		c.ring()
		return c.rang, nil
	}
	return c.rang, errors.Join(closed, err)
}
