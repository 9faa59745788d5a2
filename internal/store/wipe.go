package store

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// pagesPerRead and pagesPerWrite keep transactions short.
	pagesPerRead, pagesPerWrite = 4096, 128
	// logPatience is how long other writers may be kept waiting while readers leave the log.
	logPatience = 50 * time.Millisecond
)

// wipe zeroes every unused byte of the database, and empties its log. Deleted text lingers in both, and so
// do old copies of rows that have moved, which secure_delete misses. VACUUM would hold the database throughout.
func (s *Store) wipe() error {
	for first, count := 2, 2; first <= count; first += pagesPerRead { // The first page holds only the schema.
		var dirty []int
		err := s.read(func(t *tx) (err error) {
			if err := t.exec("BEGIN"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, t.exec("ROLLBACK")) }()
			if _, err := t.row(columns{&count}, "PRAGMA page_count"); err != nil {
				return err
			}
			var numbers []int
			for number := first; number < first+pagesPerRead && number <= count; number++ {
				numbers = append(numbers, number)
			}
			return t.cleanPages(numbers, func(owner, _ int, _ []byte) error {
				dirty = append(dirty, owner)
				return nil
			})
		})
		if err != nil {
			return err
		}
		err = eachInSlices(s, slices.Collect(slices.Chunk(slices.Compact(dirty), pagesPerWrite)), func(t *tx, numbers []int) error {
			return t.cleanPages(numbers, func(_, number int, clean []byte) error {
				return t.exec("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", clean, number)
			})
		})
		if err != nil {
			return err
		}
	}
	return s.emptyLog()
}

func (t *tx) page(number int) (page []byte, _ error) {
	found, err := t.row(columns{&page}, "SELECT data FROM sqlite_dbpage WHERE pgno = ?", number)
	if err == nil && !found {
		err = errBadPage
	}
	return page, err
}

// cleanPages offers a clean copy of each of the pages, which are in order, that has anything in its unused
// bytes. So it does for the last overflow pages of their rows, with the row's page as owner.
func (t *tx) cleanPages(numbers []int, offer func(owner, number int, clean []byte) error) error {
	free, err := t.freePages(numbers[0], numbers[len(numbers)-1])
	if err != nil {
		return err
	}
	for _, owner := range numbers {
		clean := func(number int, page []byte, unused ...span) error {
			if !slices.ContainsFunc(unused, func(s span) bool { return s.from < s.to && slices.Max(page[s.from:s.to]) != 0 }) {
				return nil
			}
			for _, s := range unused {
				clear(page[s.from:s.to])
			}
			return offer(owner, number, page)
		}
		page, err := t.page(owner)
		if err != nil {
			return err
		}
		used, isFree := free[owner]
		unused, spills := []span{{used, len(page)}}, []spill(nil)
		if !isFree {
			if unused, spills, err = readTreePage(page); err != nil {
				return err
			}
		}
		for _, s := range spills {
			if rest := s.size % (len(page) - 4); rest != 0 {
				number, last, err := t.lastOverflowPage(s)
				if err == nil {
					err = clean(number, last, span{4 + rest, len(last)})
				}
				if err != nil {
					return err
				}
			}
		}
		if err := clean(owner, page, unused...); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) lastOverflowPage(s spill) (number int, page []byte, err error) {
	for number = s.first; ; number = uint32At(page, 0) {
		if page, err = t.page(number); err != nil {
			return 0, nil, err
		}
		if s.size -= len(page) - 4; s.size > 0 {
			continue
		}
		if uint32At(page, 0) != 0 {
			return 0, nil, errBadPage
		}
		return number, page, nil
	}
}

// freePages returns the free pages from first to last, each with how many of its bytes list other free pages.
func (t *tx) freePages(first, last int) (map[int]int, error) {
	header, err := t.page(1)
	if err != nil {
		return nil, err
	}
	if reserved, vacuums := header[20], uint32At(header, 52); reserved != 0 || vacuums != 0 || uint32At(header, 28) >= maxPages {
		return nil, errors.New("the database is too large to wipe, or another program has changed its layout")
	}
	free, left := map[int]int{}, uint32At(header, 36)
	for trunk := uint32At(header, 32); trunk != 0; {
		page, err := t.page(trunk)
		if err != nil {
			return nil, err
		}
		leaves := uint32At(page, 4)
		if left -= 1 + leaves; left < 0 || 8+4*leaves > len(page) {
			return nil, errBadPage
		}
		for i := range leaves {
			if leaf := uint32At(page, 8+4*i); first <= leaf && leaf <= last {
				free[leaf] = 0
			}
		}
		free[trunk], trunk = 8+4*leaves, uint32At(page, 0)
	}
	if left != 0 {
		return nil, errBadPage
	}
	return free, nil
}

// emptyLog tries again and again, since waiting for a reader would keep every writer waiting too.
func (s *Store) emptyLog() error {
	for deadline := time.Now().Add(busyTimeout); time.Now().Before(deadline); time.Sleep(2 * logPatience) {
		var busy bool
		err := s.read(func(t *tx) error {
			const patience = "PRAGMA busy_timeout = %d"
			err := t.script(fmt.Sprintf("PRAGMA wal_checkpoint(PASSIVE); "+patience, logPatience.Milliseconds()))
			if err == nil {
				_, err = t.row(columns{&busy, new(int), new(int)}, "PRAGMA wal_checkpoint(TRUNCATE)")
			}
			return errors.Join(err, t.script(fmt.Sprintf(patience, busyTimeout.Milliseconds())))
		})
		if err != nil || !busy {
			return err
		}
	}
	return errors.New("another program is reading the database")
}
