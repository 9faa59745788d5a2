package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"baihu/internal/budget"
	"baihu/internal/llm"
	"baihu/internal/llm/wire"
	"baihu/internal/safetext"
	"baihu/internal/sorting"
	"baihu/internal/store"
)

const (
	// A batch of texts of this size fits the limits of the usual services.
	textsPerRequest, maxEmbeddedBytes = 64, 2000
	// A service that is down holds up one message for embedTimeout, and then none for restPeriod.
	embedTimeout, restPeriod = 30 * time.Second, 2 * time.Minute
)

// Embedder is an embedding model that speaks OpenAI's protocol.
type Embedder struct {
	Service *wire.Service
	// Price is dollars per million tokens, or nil if it is not known.
	Price *float64
	// Unusable is what is wrong with the settings, if anything is. Search then goes by keyword.
	Unusable error
	Budget   budget.Daily

	restUntil atomic.Int64
}

var errResting = errors.New("the embedding service failed a moment ago")

// embed returns a vector for each text, and counts the cost.
func (m Memory) embed(ctx context.Context, texts []string) ([][]float32, error) {
	e := m.Embedder
	if time.Now().UnixNano() < e.restUntil.Load() {
		return nil, errResting
	}
	if err := e.Budget.MaySpend(); err != nil {
		return nil, err
	}
	size := 0
	for i, text := range texts {
		texts[i] = strings.ToValidUTF8(safetext.Clip(text, maxEmbeddedBytes), "")
		size += len(texts[i])
	}
	var answer struct {
		Data  []embedding
		Usage struct {
			Tokens int32 `json:"prompt_tokens"`
		}
	}
	limited, cancel := context.WithTimeout(ctx, embedTimeout)
	defer cancel()
	err := e.Service.Fetch(limited, "embeddings", struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{e.Service.Model, texts}, &answer)
	if err != nil {
		if ctx.Err() == nil {
			e.restUntil.Store(time.Now().Add(restPeriod).UnixNano())
		}
		return nil, err
	}
	usage := llm.Usage{Input: int64(answer.Usage.Tokens), Priced: e.Price != nil}
	if usage.Input <= 0 {
		usage.Input = int64(size+3) / 4
	}
	if usage.Priced {
		usage.MicroUSD = int64(math.Ceil(float64(usage.Input) * *e.Price))
	}
	if err := m.Store.Spend(usage); err != nil {
		return nil, err
	}
	sorting.By(answer.Data, func(a, b embedding) int { return a.Index - b.Index })
	var vectors [][]float32
	for _, item := range answer.Data {
		if len(item.Embedding) > 0 && len(item.Embedding) == len(answer.Data[0].Embedding) {
			vectors = append(vectors, item.Embedding)
		}
	}
	if len(vectors) != len(texts) {
		return nil, fmt.Errorf("%s gave %d usable embeddings for %d texts", e.Service.Title, len(vectors), len(texts))
	}
	return vectors, nil
}

type embedding struct {
	Index     int
	Embedding []float32
}

// embedBatch embeds the next notes that have no vector, and queries with them in the same request.
func (m Memory) embedBatch(ctx context.Context, queries ...string) (_ [][]float32, notesEmbedded int, _ error) {
	if m.Embedder.Unusable != nil {
		return nil, 0, m.Embedder.Unusable
	}
	model, texts := m.Embedder.Service.Origin(), slices.Clone(queries)
	notes, err := m.Store.NotesToEmbed(model, textsPerRequest-len(queries))
	for _, n := range notes {
		texts = append(texts, strings.TrimSpace(n.Key+" "+n.Text))
	}
	if err != nil || len(texts) == 0 {
		return nil, 0, err
	}
	embeddings, err := m.embed(ctx, texts)
	if err != nil || len(notes) == 0 {
		return embeddings, 0, err
	}
	vectors := make([]store.Vector, len(notes))
	for i, n := range notes {
		vectors[i] = pack(embeddings[len(queries)+i])
		vectors[i].Version = n.Version
	}
	return embeddings[:len(queries)], len(notes), m.Store.SaveVectors(model, vectors)
}

// EmbedAll gives every note its vector. Without it, each search embeds one batch of them.
func (m Memory) EmbedAll(ctx context.Context) error {
	for m.Embedder != nil {
		if _, count, err := m.embedBatch(ctx); err != nil || count == 0 {
			return err
		}
	}
	return nil
}
