package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"baihu/internal/app"
	"baihu/internal/egress"
	"baihu/internal/llm/provider"
	"baihu/internal/sorting"
)

func (s *session) modelsCommand() *cobra.Command {
	command := listCommand("models", "List the provider's models, with window, price and vision", "PROVIDER MODEL WINDOW $/M-IN $/M-OUT VISION", s.offers, offerRow)
	command.Example = "  baihu models\n  baihu models --provider groq --json"
	return command
}

// offers falls back on the built-in list where the service cannot be asked.
func (s *session) offers() ([]provider.Offer, error) {
	cfg, err := s.loadConfig()
	if err != nil {
		return nil, err
	}
	dialer, err := egress.New(cfg.Network)
	if err != nil {
		return nil, err
	}
	m := cfg.Model
	// A key or an address with no provider is not sent to one that was guessed.
	if m.Provider == "" && (m.APIKey.IsSet() || m.APIURL != "" || m.Headers != nil) {
		return provider.Catalogued(""), nil
	}
	fromEnvironment, _ := provider.FromEnvironment(os.Getenv)
	chosen := cmp.Or(m.Provider, fromEnvironment)
	m.Provider = cmp.Or(chosen, provider.Ollama)
	preset, err := provider.Find(m.Provider)
	if err != nil {
		return nil, err
	}
	var offers []provider.Offer
	if m, err = provider.Resolve(m, os.Getenv); err == nil {
		offers, err = provider.Offers(context.Background(), m, app.ModelClient(m, dialer))
	}
	switch {
	case err == nil:
		sorting.By(offers, func(a, b provider.Offer) int { return cmp.Compare(a.Model, b.Model) })
		return offers, nil
	case chosen == "":
		s.notify("No provider is configured, so this is the built-in list.")
		return provider.Catalogued(""), nil
	case preset.DefaultModel == "":
		return nil, err
	}
	s.warn(fmt.Sprintf("%v; this is the built-in list", err))
	return provider.Catalogued(preset.Name), nil
}

func offerRow(o provider.Offer) []any {
	row := []any{o.Provider, o.Model, "?", "?", "?", "?"}
	if o.Window > 0 {
		row[2] = o.Window
	}
	if o.InputPrice != nil && o.OutputPrice != nil {
		row[3], row[4] = *o.InputPrice, *o.OutputPrice
	}
	if o.Vision != nil {
		row[5] = map[bool]string{true: "yes", false: "no"}[*o.Vision]
	}
	return row
}
