package channel

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"baihu/internal/store"
)

func (b *bot) modelKey(a arrival) store.MarkKey {
	return store.MarkKey{Channel: b.Name, Kind: "model", Name: b.line(a)}
}

// chosenModel returns "" for the configured one. A choice lasts only while its provider is configured.
func (b *bot) chosenModel(a arrival) string {
	mark, _ := b.Store.Mark(b.modelKey(a)) // If the database fails, so does storing the message.
	if name, provider, _ := strings.Cut(mark, " "); provider == b.Config().Model.Provider {
		return name
	}
	return ""
}

func (b *bot) modelName(a arrival) string {
	return cmp.Or(b.chosenModel(a), b.Config().Model.Name, "the provider's default")
}

// chooseModel leaves the configuration as it is.
func (b *bot) chooseModel(a arrival, name string) (_ string, err error) {
	const longestName = 200
	switch {
	case name == "":
	case !b.people().Authority(b.origin(a)).IsOwner():
		return "Only the owner can change the model.", nil
	case len(name) > longestName || strings.ContainsFunc(name, func(r rune) bool { return r == '`' || r == ' ' || !unicode.IsGraphic(r) }):
		return "That is not the name of a model. A chat can pick only among those of the configured provider.", nil
	case strings.EqualFold(name, "default"):
		err = b.Store.SetMark(b.modelKey(a), "")
	default:
		err = b.Store.SetMark(b.modelKey(a), name+" "+b.Config().Model.Provider)
	}
	advice := "`%smodel NAME` picks another of the same provider."
	if b.chosenModel(a) != "" {
		advice = "`%smodel default` goes back to the configured one."
	}
	return fmt.Sprintf("This chat uses `%s`. "+advice, b.modelName(a), b.CommandSign), err
}
