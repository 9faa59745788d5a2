package memory

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"baihu/internal/budget"
	"baihu/internal/llm/wire"
	"baihu/internal/store"
)

// measure reports the median and 95th percentile of a search, and how often it gave the wanted note.
func measure(b *testing.B, search func(i int) (found bool)) {
	var times []time.Duration
	hits := 0
	for i := 0; b.Loop(); i++ {
		started := time.Now()
		if search(i) {
			hits++
		}
		times = append(times, time.Since(started))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
	b.ReportMetric(100*float64(hits)/float64(len(times)), "found-%")
}

func BenchmarkKeywordRecall(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		texts := corpus(1, size)
		m := open(b, b.TempDir())
		for batch := range slices.Chunk(texts, 500) {
			save(b, m, batch...)
		}
		for _, words := range []int{1, 4, 8} {
			b.Run(fmt.Sprintf("%d notes/%d words", size, words), func(b *testing.B) {
				measure(b, func(i int) bool {
					wanted := texts[i*7919%size]
					return slices.Contains(search(b, m, strings.Join(strings.Fields(wanted)[:words], " ")), wanted)
				})
			})
		}
	}
}

// direction is a random vector that depends only on a text.
func direction(text string) []float32 {
	seed := fnv.New64()
	seed.Write([]byte(text))
	random, vector := rand.New(rand.NewPCG(seed.Sum64(), 1)), make([]float32, 1536)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

// withVectors gives note N the direction of "N", and the query "qN" one at a cosine of about 0.45 to it.
func withVectors(t testing.TB, size int) Memory {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		vector := direction(request.Input[0][1:])
		for i, noise := range direction(request.Input[0]) {
			vector[i] += 2 * noise
		}
		_ = json.NewEncoder(w).Encode(struct{ Data []embedding }{[]embedding{{Embedding: vector}}})
	}))
	t.Cleanup(server.Close)
	m := open(t, t.TempDir())
	m.Embedder = &Embedder{Service: &wire.Service{URL: must(url.Parse(server.URL)), Client: server.Client()}, Budget: budget.Daily{Store: m.Store, Cents: 1, Tokens: 1 << 40}}
	for start := 0; start < size; start += 1000 {
		texts, vectors := make([]string, 1000), make([]store.Vector, 1000)
		for i := range texts {
			texts[i] = fmt.Sprint(start + i)
		}
		for i, n := range save(t, m, texts...) {
			vectors[i] = pack(direction(n.Text))
			vectors[i].Version = n.Version
		}
		check(t, m.Store.SaveVectors(m.Embedder.Service.Origin(), vectors))
	}
	return m
}

func TestTheNearestVectorIsFoundOnAnyPage(t *testing.T) {
	m := withVectors(t, sketchesPerPage+1)
	for _, wanted := range []string{"0", "4095", "4096", "4999"} {
		if got := search(t, m, "q"+wanted); !slices.Equal(got, []string{wanted}) {
			t.Errorf("q%s finds %q", wanted, got)
		}
	}
}

func BenchmarkEmbeddingRecall(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size, " notes"), func(b *testing.B) {
			m := withVectors(b, size)
			measure(b, func(i int) bool {
				wanted := fmt.Sprint(i * 7919 % size)
				return slices.Contains(search(b, m, "q"+wanted), wanted)
			})
		})
	}
}
