package store

import "time"

// sliceTime is about how long one transaction of a long job keeps other writers out.
const sliceTime = 20 * time.Millisecond

// inSlices repeats a small step until there is no more to do, in transactions that others can get between.
func (s *Store) inSlices(step func(*tx) (more bool, _ error)) error {
	for more := true; more; {
		var started time.Time
		err := s.write(func(t *tx) (err error) {
			for started = time.Now(); more && err == nil && time.Since(started) < sliceTime; {
				more, err = step(t)
			}
			return err
		})
		if err != nil {
			return err
		}
		// A waiting writer polls, at intervals shorter than it has waited, and would never win against the next slice.
		time.Sleep(time.Since(started))
	}
	return nil
}

// eachInSlices is [Store.inSlices] with a step for each item.
func eachInSlices[T any](s *Store, items []T, step func(*tx, T) error) error {
	if len(items) == 0 {
		return nil
	}
	return s.inSlices(func(t *tx) (bool, error) {
		err := step(t, items[0])
		items = items[1:]
		return len(items) > 0, err
	})
}

func idColumn(id *int64) columns { return columns{id} }
