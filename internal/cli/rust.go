package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"baihu/internal/config"
	"baihu/internal/store"
)

// offerUsualActions asks once about the limit that the Rust program wrote into every configuration. One task uses it
// up, but it is a guard, and its owner may have meant it.
func (s *session) offerUsualActions(ctx context.Context) error {
	cfg, err := s.loadConfig()
	if err != nil || !cfg.HasRustsActionLimit {
		return err
	}
	db, err := s.openStore()
	if err != nil {
		return err
	}
	key := store.MarkKey{Kind: "offered", Name: "max_actions_per_hour"}
	if offered, err := db.Mark(key); offered != "" || err != nil {
		return err
	}
	answer, err := s.input.Ask(ctx, fmt.Sprintf("Your settings allow %d actions an hour, the earlier baihu's default, which one task can use up. Allow the usual %d? [Y/n] ",
		cfg.Autonomy.MaxActionsPerHour, config.UsualActionsPerHour))
	if err == nil && isYesByDefault(answer) {
		err = s.editConfig(config.Set("autonomy.max_actions_per_hour", strconv.Itoa(config.UsualActionsPerHour)))
		s.forgetConfig()
	}
	if err != nil {
		return err
	}
	return db.SetMark(key, "yes")
}

func isYesByDefault(answer string) bool {
	return answer == "" || strings.HasPrefix(strings.ToLower(answer), "y")
}
