package mcp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"baihu/internal/config"
)

// Hints are a server's own claims about a tool. They only shape what is proposed to the owner.
type Hints struct {
	// Given is set if there are any.
	Given, ReadOnly bool
	// Destructive is set if it says that the tool overwrites, and Closed if it says that it reaches nothing outside.
	Destructive, Closed bool
}

// The words in the names of tools and arguments that a proposal goes by.
const (
	readWords      = "get list search read find query describe show view fetch browse lookup count"
	changeWords    = "send post write create add update edit set move rename share invite upload push merge run execute exec reply forward mark"
	spendWords     = "pay payment buy purchase checkout transfer refund charge book reserve order subscribe money transaction"
	deleteWords    = "delete remove drop purge destroy erase trash cancel revoke"
	privateWords   = "secret password credential token key env profile account"
	addressWords   = "url link href host hostname domain endpoint webhook"
	recipientWords = "to cc bcc recipient email address participant attendee guest invitee member assignee collaborator user username " +
		"phone channel chat room repo repository owner uri destination"
)

// Propose guesses a tool's label from its name, schema and hints. In doubt, it gives one that needs approval.
func (d Definition) Propose() config.MCPTool {
	if d.Offers != "" {
		return config.MCPTool{Effect: "read"}
	}
	words := wordsOf(d.Name)
	// The verb comes first, or after the name of the product. So get_order is no purchase.
	verb := slices.IndexFunc(words, func(word string) bool { return among(readWords+" "+changeWords+" "+spendWords+" "+deleteWords, word) })
	looksUp := verb >= 0 && among(readWords, words[verb])
	acts := among(changeWords+" "+deleteWords, words...) || !looksUp && among(spendWords, words...)
	label := config.MCPTool{Effect: "write", Destinations: argumentsLike(d.Schema, recipientWords+" "+addressWords)}
	switch {
	case !acts && (d.Hints.ReadOnly || looksUp && !d.Hints.Given):
		return config.MCPTool{Effect: "read", Sensitive: among(privateWords, words...), Destinations: argumentsLike(d.Schema, addressWords)}
	case among(deleteWords, words...):
		label.Effect = "delete"
	case among(spendWords, words...):
		label.Effect = "spend"
	case d.Hints.Destructive || among(privateWords+" run execute exec", words...):
		label.Destinations = nil
	case d.Hints.Closed && label.Destinations == nil:
		label.Destinations = []string{}
	case !requiresOneOf(d.Schema, label.Destinations) && !among("event", words...):
		// A call that names nobody would run unasked, though it may reach people all the same, as a reply does.
		label.Destinations = nil
	}
	return label
}

type schemaNode struct {
	Format     string
	Required   []string
	Properties map[string]json.RawMessage
	Items      json.RawMessage
}

func nodeOf(schema json.RawMessage) (node schemaNode) {
	_ = json.Unmarshal(schema, &node) // A part of another shape proposes nothing.
	return node
}

func requiresOneOf(schema json.RawMessage, names []string) bool {
	return slices.ContainsFunc(nodeOf(schema).Required, func(name string) bool { return slices.Contains(names, name) })
}

// argumentsLike returns the arguments, at any depth, whose name ends in one of some words, or in that and "id" or "name".
func argumentsLike(schema json.RawMessage, list string) (names []string) {
	var walk func(schema json.RawMessage, depth int)
	walk = func(schema json.RawMessage, depth int) {
		if len(schema) == 0 || depth > maxDepth {
			return
		}
		node := nodeOf(schema)
		walk(node.Items, depth+1)
		for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
			words := wordsOf(name)
			if len(words) > 1 && among("id name number", words[len(words)-1]) {
				words = words[:len(words)-1]
			}
			format := strings.Replace(nodeOf(node.Properties[name]).Format, "uri", "url", 1)
			if len(words) == 0 || !among(list, words[len(words)-1], format) {
				walk(node.Properties[name], depth+1)
			} else if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	walk(schema, 0)
	return names
}

// among reports whether one of words, or its singular, is in a list.
func among(list string, words ...string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(entry string) bool {
		return slices.Contains(words, entry) || slices.Contains(words, entry+"s") || slices.Contains(words, entry+"es")
	})
}

// wordsOf splits snake_case, kebab-case and camelCase.
func wordsOf(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}
