package provider

import (
	"errors"
	"math"

	"baihu/internal/config"
	"baihu/internal/llm"
	"baihu/internal/llm/catalogue"
)

// tariff is dollars per million tokens, which is also millionths of a dollar per token.
type tariff struct {
	known                                bool
	input, cacheRead, cacheWrite, output float64
}

func tariffOf(provider string, m config.Model) tariff {
	if m.InputPrice == nil || m.OutputPrice == nil {
		return tariff{}
	}
	// Services that report cache writes charge a quarter more for them.
	t := tariff{known: true, input: *m.InputPrice, cacheRead: *m.InputPrice, cacheWrite: *m.InputPrice * 1.25, output: *m.OutputPrice}
	if facts, ok := catalogue.Find(provider, m.Name); ok {
		t.cacheRead *= facts.CacheRead / facts.Input
	} else if provider == "anthropic" {
		t.cacheRead /= 10
	}
	return t
}

// price works out the cost, unless the service gave it.
func (t tariff) price(u llm.Usage) llm.Usage {
	if t.known && !u.Priced {
		cost := float64(u.Input)*t.input + float64(u.CacheRead)*t.cacheRead + float64(u.CacheWrite)*t.cacheWrite + float64(u.Output)*t.output
		cost += float64(u.HourWrite) * (2*t.input - t.cacheWrite)
		u.MicroUSD, u.Priced = int64(math.Round(cost)), true
	}
	return u
}

// measured returns the usage that the service reported, with an estimate for what it did not, so
// that neither silence nor nonsense gets past the daily cap.
func measured(req llm.Request, reply llm.Reply, err error) llm.Usage {
	const mostTokens = 1 << 30
	u := reply.Usage
	for _, count := range []*int64{&u.Input, &u.CacheRead, &u.CacheWrite, &u.HourWrite, &u.Output} {
		*count = min(max(*count, 0), mostTokens)
	}
	if err != nil && reply.Message.Text == "" && !errors.Is(err, llm.ErrCutOff) {
		return u
	}
	// A reply that broke off has at most the count from its start.
	if u.Output == 0 || err != nil {
		u.Output = max(u.Output, estimate(reply.Message))
	}
	if u.Prompt() == 0 {
		u.Input = estimatePrompt(req)
	}
	return u
}

func estimatePrompt(req llm.Request) int64 {
	const imageTokens = 1000
	sum := tokens(len(req.System))
	for _, tool := range req.Tools {
		sum += tokens(len(tool.Name) + len(tool.Description) + len(tool.Schema))
	}
	for _, message := range req.Messages {
		sum += estimate(message) + imageTokens*int64(len(message.Images))
	}
	return sum
}

func estimate(m llm.Message) int64 {
	size := len(m.Text)
	for _, call := range m.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	if m.Native != nil {
		size += len(m.Native.Data)
	}
	return tokens(size)
}

func tokens(bytes int) int64 { return int64(bytes+3) / 4 }
