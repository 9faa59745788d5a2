package memory

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"baihu/internal/store"
)

// FTS5's own ranking visits every row that has any of the words, so its time grows with the number of
// notes. This search reads a bounded number of rows for each word instead: all of them for a rare word,
// and for a common one the newest and those that it shares with the other words.
const (
	rowsPerWord = 256
	// maxCommonWords is how many common words, the rarest first, are looked for among the other words' rows.
	maxCommonWords = 5
	// shortlist is how many rows are loaded to be ranked.
	shortlist = 64
)

// keywordSearch is one search of an index.
type keywordSearch struct {
	store *store.Store
	index store.WordIndex
	// newest is the highest ID, which stands in for the number of rows.
	newest int64
	// filter goes after every expression, and may be "".
	filter string
}

// posting is a word and the rows that are known to have it.
type posting struct {
	quoted string
	score  float64
	rows   []int64
}

func (k keywordSearch) match(expression string) ([]int64, error) {
	return k.store.Match(k.index, "("+expression+")"+k.filter, rowsPerWord)
}

// scores gives the best rows the sum of the rarities of the words that they have.
func (k keywordSearch) scores(terms []term) (map[int64]float64, error) {
	var rare, common []*posting
	highest := 0.0
	for _, t := range terms {
		p := &posting{quoted: `"` + t.word + `"`}
		if t.prefix {
			p.quoted += "*"
		}
		var err error
		if p.rows, err = k.match(p.quoted); err != nil {
			return nil, err
		}
		count, all := float64(len(p.rows)), float64(k.newest)
		if len(p.rows) == rowsPerWord {
			count *= all / max(all-float64(slices.Min(p.rows))+1, count)
			common = append(common, p)
		} else if len(p.rows) > 0 {
			rare = append(rare, p)
		}
		p.score = t.weight * math.Log(1+(max(all-count, 0)+0.5)/(count+0.5))
		if count > 0 {
			highest = max(highest, p.score)
		}
	}
	slices.SortStableFunc(common, func(a, b *posting) int { return cmp.Compare(b.score, a.score) })
	// The commonest words take the longest to look for, and can hardly change the order.
	telling := slices.DeleteFunc(slices.Clone(common[:min(len(common), maxCommonWords)]), func(p *posting) bool { return p.score < highest/5 })
	if err := k.intersect(rare, telling); err != nil {
		return nil, err
	}
	scores := map[int64]float64{}
	for _, p := range slices.Concat(rare, common) {
		slices.Sort(p.rows)
		for _, id := range slices.Compact(p.rows) {
			scores[id] += p.score
		}
	}
	return scores, nil
}

// intersect adds to the common words the older rows that they share with a rare word or with each other.
func (k keywordSearch) intersect(rare, common []*posting) error {
	if len(rare) > 0 {
		anyRare := " AND (" + join(rare, " OR ") + ")"
		for _, p := range common {
			rows, err := k.match(p.quoted + anyRare)
			if err != nil {
				return err
			}
			p.rows = append(p.rows, rows...)
		}
	}
	var together []*posting
	for _, p := range common {
		if together = append(together, p); len(together) == 1 {
			continue
		}
		rows, err := k.match(join(together, " AND "))
		if err != nil {
			return err
		}
		for _, member := range together {
			member.rows = append(member.rows, rows...)
		}
		if len(rows) == 0 {
			together = together[:len(together)-1]
		}
	}
	return nil
}

func join(postings []*posting, operator string) string {
	words := make([]string, len(postings))
	for i, p := range postings {
		words[i] = p.quoted
	}
	return strings.Join(words, operator)
}

// best returns the IDs with the highest scores, the newest first among equals.
func best(scores map[int64]float64, limit int) []int64 {
	type scored struct {
		id    int64
		score float64
	}
	top := make([]scored, 0, limit+1)
	for id, score := range scores {
		order := func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) }
		if s := (scored{id, score}); len(top) < limit || order(s, top[limit-1]) < 0 {
			at, _ := slices.BinarySearchFunc(top, s, order)
			top = slices.Insert(top, at, s)[:min(len(top)+1, limit)]
		}
	}
	ids := make([]int64, len(top))
	for i, s := range top {
		ids[i] = s.id
	}
	return ids
}

// rank orders loaded rows, and drops those that match far less than the best. A long text has more words
// by chance, so it counts for a little less.
func rank[T any](rows []T, scores map[int64]float64, describe func(T) (id int64, text string)) []T {
	const usualBytes, leastShare = 200, 0.35
	byID, adjusted, highest := map[int64]T{}, map[int64]float64{}, 0.0
	for _, row := range rows {
		id, text := describe(row)
		byID[id], adjusted[id], highest = row, scores[id]/(1+0.15*math.Log1p(float64(len(text))/usualBytes)), max(highest, scores[id])
	}
	maps.DeleteFunc(adjusted, func(id int64, _ float64) bool { return scores[id] < leastShare*highest })
	ranked := []T{}
	for _, id := range best(adjusted, shortlist) {
		ranked = append(ranked, byID[id])
	}
	return ranked
}
