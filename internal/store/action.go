package store

import "time"

const actionWindow = time.Hour

// TakeAction counts an action unless limit of them were counted in the hour before now (A5). If so,
// it returns how long it is until the next one fits. Its cost does not depend on the limit.
func (l Ledger) TakeAction(now time.Time, limit int) (wait time.Duration, _ error) {
	if limit <= 0 {
		return actionWindow, nil
	}
	var oldest time.Time
	full, err := l.t.row(columns{timeColumn{&oldest}}, "SELECT time FROM actions WHERE id = (SELECT max(id) FROM actions) - ? + 1", limit)
	if err != nil {
		return 0, err
	}
	if remaining := oldest.Add(actionWindow).Sub(now); full && remaining > 0 {
		// After the clock is set back, the window must still open within the hour.
		return min(remaining, actionWindow), l.t.exec("UPDATE actions SET time = ?1 WHERE time > ?1", now.UnixMilli())
	}
	if err := l.t.exec("INSERT INTO actions (time) VALUES (?)", now.UnixMilli()); err != nil {
		return 0, err
	}
	return 0, l.t.exec("DELETE FROM actions WHERE id < (SELECT id FROM actions WHERE time > ? ORDER BY id LIMIT 1)", now.Add(-actionWindow).UnixMilli())
}

// Actions returns how many actions were counted in the hour before now.
func (s *Store) Actions(now time.Time) (count int, err error) {
	_, err = s.get(columns{&count}, "SELECT count(*) FROM actions WHERE time > ?", now.Add(-actionWindow).UnixMilli())
	return count, err
}
