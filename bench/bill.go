//go:build linux

package main

import (
	"crypto/sha256"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// billed is a request as a service would get it, at its time in the script.
type billed struct {
	body        []byte
	at          time.Duration
	outputBytes int
}

const (
	bytesPerToken = 4
	// Neither service caches less.
	leastCached = 1024 * bytesPerToken
)

// dollars takes prices per million tokens.
func dollars(inputBytes float64, outputBytes int, input, output float64) float64 {
	return (inputBytes*input + float64(outputBytes)*output) / bytesPerToken / 1e6
}

// billOpenAI is at gpt-5.5's prices. The longest prefix that an earlier request shares is read at a tenth, in steps of 128 tokens.
func billOpenAI(requests []billed, kept time.Duration) (total float64) {
	var prompts []string
	for i, r := range requests {
		var body struct{ Tools, Messages json.RawMessage }
		check(json.Unmarshal(r.body, &body))
		prompt, cached := string(body.Tools)+string(body.Messages), 0
		for j, earlier := range prompts {
			shared := 0
			for r.at-requests[j].at <= kept && shared < min(len(prompt), len(earlier)) && prompt[shared] == earlier[shared] {
				shared++
			}
			if shared >= leastCached {
				cached = max(cached, shared-shared%(128*bytesPerToken))
			}
		}
		prompts = append(prompts, prompt)
		total += dollars(float64(len(prompt))-0.9*float64(cached), requests[i].outputBytes, 5, 30)
	}
	return total
}

var cacheMark = regexp.MustCompile(`,"cache_control":\{[^}]*\}`)

// prefix is a prompt up to the end of a block. life is 0 unless the block is marked.
type prefix struct {
	digest [sha256.Size]byte
	bytes  int
	life   time.Duration
}

func prefixesOf(raw []byte) (prefixes []prefix) {
	var body struct {
		Tools    []json.RawMessage
		System   json.RawMessage
		Messages []struct {
			Content json.RawMessage
			Calls   json.RawMessage `json:"tool_calls"`
		}
	}
	check(json.Unmarshal(raw, &body))
	blocks, contents := body.Tools, []json.RawMessage{body.System}
	for _, m := range body.Messages {
		contents = append(contents, m.Content, m.Calls)
	}
	for _, content := range contents {
		var several []json.RawMessage
		if content != nil && json.Unmarshal(content, &several) != nil {
			several = []json.RawMessage{content}
		}
		blocks = append(blocks, several...)
	}
	var p prefix
	for _, block := range blocks {
		bare := cacheMark.ReplaceAll(block, nil)
		p = prefix{digest: sha256.Sum256(slices.Concat(p.digest[:], bare)), bytes: p.bytes + len(bare)}
		if mark := string(cacheMark.Find(block)); strings.Contains(mark, `"1h"`) {
			p.life = time.Hour
		} else if mark != "" {
			p.life = 5 * time.Minute
		}
		prefixes = append(prefixes, p)
	}
	return prefixes
}

// billAnthropic is at Claude Sonnet's prices. Only a marked prefix is stored, at 1.25 times for five minutes or twice
// for an hour. It is found again from a mark up to twenty blocks after it, and read at a tenth.
func billAnthropic(requests []billed) (total float64) {
	type entry struct{ used, life time.Duration }
	cache := map[[sha256.Size]byte]entry{}
	for _, r := range requests {
		prefixes, read := prefixesOf(r.body), 0
		for i, p := range prefixes {
			nearMark := slices.ContainsFunc(prefixes[i:min(i+20, len(prefixes))], func(p prefix) bool { return p.life > 0 })
			if e, found := cache[p.digest]; found && nearMark && r.at-e.used <= e.life {
				read, cache[p.digest] = p.bytes, entry{r.at, e.life}
			}
		}
		weight, done := 0.1*float64(read), read
		for _, p := range prefixes {
			if p.life > 0 && p.bytes > done && p.bytes >= leastCached {
				weight += map[bool]float64{true: 2, false: 1.25}[p.life == time.Hour] * float64(p.bytes-done)
				done, cache[p.digest] = p.bytes, entry{r.at, p.life}
			}
		}
		total += dollars(weight+float64(prefixes[len(prefixes)-1].bytes-done), r.outputBytes, 2, 10)
	}
	return total
}
