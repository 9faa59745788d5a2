package memory

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"

	"baihu/internal/store"
)

const (
	sketchesPerPage = 4096
	// compared is how many notes with the nearest sketches are compared in full.
	compared = 256
	// A note is near if its cosine reaches leastCosine, and is within cosineSpread of the nearest's.
	// The second bound is for models that give all texts a high one.
	leastCosine, cosineSpread = 0.3, 0.15
)

// pack keeps a byte for each dimension, and as the sketch its sign. A cosine needs no scale.
func pack(embedding []float32) store.Vector {
	largest := math.SmallestNonzeroFloat32
	for _, value := range embedding {
		largest = max(largest, math.Abs(float64(value)))
	}
	v := store.Vector{Sketch: make([]byte, (len(embedding)+63)/64*8), Data: make([]byte, len(embedding))}
	for i, value := range embedding {
		if v.Data[i] = byte(int8(math.Round(float64(value) / largest * 127))); value > 0 {
			v.Sketch[i/8] |= 1 << (i % 8)
		}
	}
	return v
}

func differingSigns(a, b []byte) (count int) {
	for i := 0; i < len(a); i += 8 {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]))
	}
	return count
}

func cosine(a, b []byte) float64 {
	var ab, aa, bb int64
	for i := range a {
		x, y := int64(int8(a[i])), int64(int8(b[i]))
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return float64(ab) / max(math.Sqrt(float64(aa)*float64(bb)), 1)
}

// nearest returns the versions that are near a query in meaning, the nearest first.
func (m Memory) nearest(ctx context.Context, text string) ([]int64, error) {
	embeddings, _, err := m.embedBatch(ctx, text)
	if err != nil {
		return nil, err
	}
	query, scores := pack(embeddings[0]), map[int64]float64{}
	for after, worst, size := int64(0), math.Inf(-1), len(query.Sketch); ; {
		versions, sketches, err := m.Store.Sketches(m.Embedder.Service.Origin(), size, after, sketchesPerPage)
		if err != nil {
			return nil, err
		}
		for i, version := range versions {
			if score := -float64(differingSigns(query.Sketch, sketches[i*size:])); score >= worst {
				scores[version] = score
			}
			after = version
		}
		if len(versions) < sketchesPerPage {
			break
		}
		if top := best(scores, compared); len(top) == compared {
			worst = scores[top[compared-1]]
		}
	}
	vectors, err := m.Store.Vectors(best(scores, compared))
	cosines, highest := map[int64]float64{}, 0.0
	for _, v := range vectors {
		if len(v.Data) == len(query.Data) && m.has(v.Audience) {
			cosines[v.Version] = cosine(query.Data, v.Data)
			highest = max(highest, cosines[v.Version])
		}
	}
	for version, c := range cosines {
		if c < max(leastCosine, highest-cosineSpread) {
			delete(cosines, version)
		}
	}
	return best(cosines, shortlist), err
}
