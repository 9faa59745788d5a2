package gitrepo

import (
	"container/heap"
	"context"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"time"
)

// Tip is a commit that a repository was seen to point to.
type Tip struct {
	Name string
	// Foreign is set if somebody else than the owner made or fetched it.
	Foreign bool
}

// A search that would take more than this finds nothing.
const (
	maxCommits = 50_000
	searchTime = 20 * time.Second
)

// OwnersVersions reports for each file whether it came into the history through the owner. tips are in
// the order in which they were first seen, and the first of them whose history has the file decides. So
// the owner's commit on top of a foreign one does not vouch for what that brought.
func (r Repository) OwnersVersions(ctx context.Context, tips []Tip, files []File) []bool {
	owners := make([]bool, len(files))
	if !slices.ContainsFunc(tips, func(tip Tip) bool { return !tip.Foreign }) {
		return owners
	}
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	s := &search{tips: tips, size: len(tips[0].Name) / 2, seen: map[string]*visit{}}
	var complete bool
	err := r.withObjects(ctx, func(o *objects) {
		s.objects = o
		s.want(files)
		complete = s.run()
	})
	for _, w := range s.wanted {
		owners[w.index] = err == nil && complete && w.rank < len(tips) && !tips[w.rank].Foreign
	}
	return owners
}

// search goes down the history from all tips at once, the newest commit first.
type search struct {
	*objects
	tips []Tip
	// size is that of an object's name, in bytes.
	size   int
	wanted []*wanted
	seen   map[string]*visit
	queue  visits
	// foreign counts the commits in the queue whose rank is a foreign tip's.
	foreign int
}

// wanted is a file that is looked for. rank is the first tip that is known to lead to it.
type wanted struct {
	index int
	parts []string
	mode  uint32
	names []string
	rank  int
	// under remembers whether the rest of the path leads to it from a tree.
	under map[string]bool
}

// visit is a commit, with the first tip that is known to lead to it.
type visit struct {
	commit
	rank   int
	queued bool
}

// want leaves out the files that git has never stored.
func (s *search) want(files []File) {
	for i, file := range files {
		w := &wanted{i, strings.Split(file.Path, "/"), gitMode(file.Mode), file.names(s.size), math.MaxInt, map[string]bool{}}
		if slices.ContainsFunc(w.names, func(name string) bool { kind, _ := s.get(hex.EncodeToString([]byte(name))); return kind != "" }) {
			s.wanted = append(s.wanted, w)
		}
	}
}

// run reports whether it has been through all the foreign commits.
func (s *search) run() bool {
	for rank := 0; rank < len(s.tips) && len(s.wanted) > 0; rank++ {
		s.reach(s.tips[rank].Name, rank)
	}
	undecided := func(w *wanted) bool { return w.rank == math.MaxInt || s.tips[w.rank].Foreign }
	for steps := 0; len(s.queue) > 0 && steps < maxCommits && (s.foreign > 0 || slices.ContainsFunc(s.wanted, undecided)); steps++ {
		v := heap.Pop(&s.queue).(*visit)
		v.queued = false
		s.count(v, -1)
		for _, w := range s.wanted {
			if v.rank < w.rank && s.has(w, v.tree, w.parts) {
				w.rank = v.rank
			}
		}
		for _, parent := range v.parents {
			s.reach(parent, v.rank)
		}
	}
	return s.foreign == 0
}

func (s *search) count(v *visit, change int) {
	if s.tips[v.rank].Foreign {
		s.foreign += change
	}
}

// reach queues a commit, and does so again if an earlier tip turns out to lead to it.
func (s *search) reach(name string, rank int) {
	v := s.seen[name]
	switch {
	case v == nil:
		kind, content := s.get(name)
		if kind != "commit" && kind != "tag" {
			return
		}
		v = &visit{commit: parseCommit(content)}
		s.seen[name] = v
	case v.rank <= rank:
		return
	case v.queued:
		s.count(v, -1)
	}
	v.rank = rank
	s.count(v, +1)
	if !v.queued {
		v.queued = true
		heap.Push(&s.queue, v)
	}
}

func (s *search) has(w *wanted, tree string, parts []string) bool {
	key := tree + strings.Repeat("/", len(parts))
	found, known := w.under[key]
	if known || tree == "" {
		return found
	}
	_, content := s.get(tree)
	if mode, name := findInTree(content, parts[0], s.size); len(parts) == 1 {
		found = mode == w.mode && slices.Contains(w.names, name)
	} else if mode == modeTree {
		found = s.has(w, hex.EncodeToString([]byte(name)), parts[1:])
	}
	w.under[key] = found
	return found
}

// visits is a heap, the newest on top.
type visits []*visit

func (q visits) Len() int           { return len(q) }
func (q visits) Less(i, j int) bool { return q[i].time > q[j].time }
func (q visits) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *visits) Push(v any)        { *q = append(*q, v.(*visit)) }

func (q *visits) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
