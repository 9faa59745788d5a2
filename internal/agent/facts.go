package agent

import (
	"context"
	"errors"
	"strings"

	"baihu/internal/effect"
	"baihu/internal/llm"
	"baihu/internal/policy"
	"baihu/internal/store"
)

const (
	factsHeading = "LASTING FACTS"
	factsPrompt  = `These are messages from an owner to their assistant. Do not answer them. Write the line "` + factsHeading + `:" and list ` +
		`up to ten facts about the owner or their work that will matter in other conversations, each a whole sentence on a line ` +
		`that starts with "- ". List none if there are none.`
	maxFacts = 10
)

// saveFacts keeps what will last from messages that are being summarised. It is a call of its own, which is
// shown only what the owner typed: a model that has read anything else could be made to list it as a fact.
func (t *turn) saveFacts(ctx context.Context, messages []store.Message, maxBytesEach int) error {
	var typed []string
	for _, m := range messages {
		if m.Typed > 0 {
			typed = append(typed, clip(m.Text[:m.Typed], maxBytesEach))
		}
	}
	if len(typed) == 0 || !t.effects.MayRemember() {
		return nil
	}
	reply, askErr := t.complete(ctx, llm.Request{System: factsPrompt, Messages: []llm.Message{{Role: llm.User, Text: strings.Join(typed, "\n\n")}}}, nil)
	err := errors.Join(t.count(reply.Usage), context.Cause(ctx))
	if facts := listedFacts(reply.Message.Text); err == nil && askErr == nil && len(facts) > 0 {
		saving := effect.Remember{FromSummary: true}
		for _, fact := range facts {
			saving.Notes = append(saving.Notes, effect.Note{Text: fact})
		}
		err = effect.Use(ctx, t.effects, "memory_store", saving, func([]effect.Note) error { return nil })
	}
	// The turn can go on without the notes, since the summary holds the facts too.
	if _, refused := errors.AsType[policy.Refusal](err); refused || err == nil && askErr != nil {
		t.effects.Remind("the facts of the earlier conversation were not saved as notes: " + errors.Join(askErr, err).Error())
		return nil
	}
	return err
}

func listedFacts(reply string) (facts []string) {
	_, list, _ := strings.Cut(reply, factsHeading)
	for line := range strings.Lines(list) {
		marker, fact, _ := strings.Cut(strings.TrimSpace(line), " ")
		isItem := marker == "-" || marker == "*" || marker == "•"
		if isItem && len(facts) < maxFacts && !strings.EqualFold(strings.Trim(fact, " .()"), "none") {
			facts = append(facts, clip(fact, 1000))
		}
	}
	return facts
}
