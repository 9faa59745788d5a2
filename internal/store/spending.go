package store

import (
	"fmt"
	"time"

	"baihu/internal/llm"
)

// Spending is what model calls have consumed.
type Spending struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// UnpricedTokens are those of models with no known price, which MicroUSD leaves out.
	UnpricedTokens int64 `json:"unpriced_tokens"`
	MicroUSD       int64 `json:"micro_usd"`
}

// Add counts one more model call.
func (s *Spending) Add(usage llm.Usage) {
	s.InputTokens += usage.Prompt()
	s.OutputTokens += usage.Output
	if s.MicroUSD += usage.MicroUSD; !usage.Priced {
		s.UnpricedTokens += usage.Prompt() + usage.Output
	}
}

// Join adds other spending.
func (s *Spending) Join(other Spending) {
	*s = Spending{s.InputTokens + other.InputTokens, s.OutputTokens + other.OutputTokens, s.UnpricedTokens + other.UnpricedTokens, s.MicroUSD + other.MicroUSD}
}

func (s Spending) String() string {
	text := fmt.Sprintf("$%.4f, %d tokens in and %d out", float64(s.MicroUSD)/1e6, s.InputTokens, s.OutputTokens)
	if s.UnpricedTokens > 0 {
		text += fmt.Sprintf("; %d tokens have no known price", s.UnpricedTokens)
	}
	return text
}

const (
	spendingColumns = "input_tokens, output_tokens, unpriced_tokens, micro_usd"
	addSpending     = "input_tokens = input_tokens + ?1, output_tokens = output_tokens + ?2, " +
		"unpriced_tokens = unpriced_tokens + ?3, micro_usd = micro_usd + ?4"
)

func (s *Spending) columns() columns {
	return columns{&s.InputTokens, &s.OutputTokens, &s.UnpricedTokens, &s.MicroUSD}
}

func (t *tx) spend(conversation int64, payer string, now time.Time, contextTokens int64, usage llm.Usage) error {
	var s Spending
	s.Add(usage)
	err := t.exec("UPDATE conversations SET "+addSpending+", updated = ?5, context_tokens = ?6 WHERE id = ?7",
		s.InputTokens, s.OutputTokens, s.UnpricedTokens, s.MicroUSD, now.UnixMilli(), contextTokens, conversation)
	if err == nil && payer != "" {
		err = t.exec("UPDATE conversations SET "+addSpending+" WHERE name = ?5", s.InputTokens, s.OutputTokens, s.UnpricedTokens, s.MicroUSD, payer)
	}
	if err != nil {
		return err
	}
	return t.exec("INSERT INTO spending ("+spendingColumns+", day) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET "+addSpending,
		s.InputTokens, s.OutputTokens, s.UnpricedTokens, s.MicroUSD, now.Format(time.DateOnly))
}

// SpentOn returns the spending of the local calendar day that holds when.
func (s *Store) SpentOn(when time.Time) (Spending, error) {
	return s.spent("SELECT "+spendingColumns+" FROM spending WHERE day = ?", when.Format(time.DateOnly))
}

// DaySpending is the spending of one local calendar day.
type DaySpending struct {
	Day string `json:"day"`
	Spending
}

// SpentByDay returns the spending of each of the count days up to last, oldest first.
func (s *Store) SpentByDay(last time.Time, count int) (days []DaySpending, err error) {
	days = make([]DaySpending, count)
	for i := 0; i < count && err == nil; i++ {
		// Noon is in its day however the clocks change.
		day := time.Date(last.Year(), last.Month(), last.Day()-(count-1-i), 12, 0, 0, 0, last.Location())
		days[i].Day = day.Format(time.DateOnly)
		days[i].Spending, err = s.SpentOn(day)
	}
	return days, err
}

// SpentIn returns the spending of a conversation.
func (s *Store) SpentIn(conversation string) (Spending, error) {
	return s.spent("SELECT "+spendingColumns+" FROM conversations WHERE name = ?", conversation)
}

func (s *Store) spent(query, key string) (spending Spending, err error) {
	_, err = s.get(spending.columns(), query, key)
	return spending, err
}
