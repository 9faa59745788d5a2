package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"baihu/internal/audit"
	"baihu/internal/store"
)

func (s *session) auditCommand() *cobra.Command {
	var filter store.RecordFilter
	var since string
	var limit uint
	command := listCommand("audit", "Show who asked, what ran, which rule decided, and what it cost", "ID TIME FROM NAME TOOL OUTCOME RULE COST BY TARGET",
		fromStore(s, func(db *store.Store) (records []store.Record, err error) {
			if !slices.Contains([]store.Outcome{"", store.Allowed, store.Approved, store.Refused, store.Noted}, filter.Outcome) {
				return nil, errors.New("--outcome is allowed, approved, refused or noted")
			}
			if filter.Since, err = parseSince(since); err != nil {
				return nil, err
			}
			records, err = db.Records(filter, int(limit))
			slices.Reverse(records)
			return records, err
		}),
		func(r store.Record) []any {
			return []any{r.ID, r.Time.Format(time.DateTime), r.From, cmp.Or(r.Name, "-"), r.Tool, r.Outcome, r.Rule, costOf(r), fmt.Sprintf("%.80s", cmp.Or(r.Approver, r.AllowedBy, "-")),
				fmt.Sprintf("%.200s", r.Target)}
		})
	flags := command.Flags()
	flags.StringVar(&filter.Conversation, "conversation", "", "only the conversation with this name or title")
	flags.StringVar(&filter.Turn, "turn", "", "only this turn")
	flags.StringVar(&filter.From, "from", "", "only senders, people or clients whose name starts with this")
	flags.StringVar(&filter.Tool, "tool", "", "only this tool")
	flags.StringVar((*string)(&filter.Outcome), "outcome", "", "only allowed, approved, refused or noted")
	flags.StringVar(&filter.Text, "search", "", "only records with this text in the target, the reason, what allowed it or who approved")
	flags.StringVar(&since, "since", "", "only since a date, an RFC 3339 time, or a duration ago such as 2h")
	flags.Int64Var(&filter.Before, "before", 0, "only records with a lower `ID`")
	flags.UintVarP(&limit, "limit", "n", 100, "how many of the newest to show")
	command.AddCommand(&cobra.Command{
		Use: "verify", Short: "Find edited, removed or reordered records, and a cut-off end", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return s.verifyAudit() },
	})
	return command
}

func costOf(r store.Record) string {
	switch {
	case r.MicroUSD > 0:
		return fmt.Sprintf("$%.4f", float64(r.MicroUSD)/1e6)
	case r.Tokens > 0:
		return fmt.Sprintf("%d tokens", r.Tokens)
	}
	return "-"
}

func parseSince(text string) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if since, err := time.ParseInLocation(layout, text, time.Local); err == nil || text == "" {
			return since, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since %q is not a date such as 2027-01-31, an RFC 3339 time, or a duration such as 2h", text)
}

func (s *session) verifyAudit() error {
	db, err := s.openStore()
	if err != nil {
		return err
	}
	count, findings, err := audit.New(db, db.Home()).Verify()
	if err == nil && len(findings) > 0 {
		err = errors.New("the audit trail is not intact:\n  " + strings.Join(findings, "\n  "))
	}
	if err == nil {
		s.out.Line("The audit trail is intact: %d records.", count)
	}
	return err
}
