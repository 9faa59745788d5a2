package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	day = 24 * time.Hour
	// longestSpan keeps times far from overflowing.
	longestSpan = 100 * 365 * day
)

func unitOf(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours", "hourly":
		return time.Hour
	case "d", "day", "days", "daily":
		return day
	case "w", "week", "weeks", "weekly":
		return 7 * day
	}
	return 0
}

// parseSpan reads lengths such as "1d12h", "hour", "2 hours" and "an hour and 30 minutes".
func parseSpan(text string) (time.Duration, bool) {
	text = strings.NewReplacer("half an hour", "30m", ",", " ").Replace(strings.ToLower(text))
	var total, count float64
	counted, parts := false, 0
	for _, word := range splitNumbers(text) {
		number, err := strconv.ParseFloat(word, 64)
		switch unit := unitOf(word); {
		case word == "and" && parts > 0 && !counted, word == "every" && parts == 0 && !counted:
		case counted && unit != 0:
			total, counted, parts = total+count*float64(unit), false, parts+1
		case counted:
			return 0, false
		case unit != 0 && parts == 0 && len(word) > 2:
			total, parts = float64(unit), 1
		case word == "a", word == "an", word == "one":
			count, counted = 1, true
		case err == nil && strings.Trim(word, "0123456789.") == "":
			count, counted = number, true
		default:
			return 0, false
		}
	}
	return time.Duration(total), !counted && total >= float64(time.Second) && total <= float64(longestSpan)
}

// splitNumbers is [strings.Fields] that also parts a number from the letters beside it.
func splitNumbers(text string) []string {
	var spaced strings.Builder
	wasLetter := false
	for _, r := range text {
		if isLetter := unicode.IsLetter(r); isLetter != wasLetter {
			spaced.WriteByte(' ')
			wasLetter = isLetter
		}
		spaced.WriteRune(r)
	}
	return strings.Fields(spaced.String())
}

// parseMoment reads a delay, a time of day with or without a day, or RFC 3339.
func parseMoment(text string, zone *time.Location, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if delay, ok := parseSpan(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(text), "in "), "+")); ok {
		return now.Add(delay), nil
	}
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		moment = onDay(text, zone, now)
	}
	switch {
	case moment.IsZero():
		return moment, fmt.Errorf("%.100q is not a time; write a delay such as 20m, a time of day such as 9am or 15:30, \"tomorrow 9am\" or \"2027-01-31 15:30\"", text)
	case !moment.After(now):
		return moment, fmt.Errorf("%s has passed; it is now %s", text, now.In(zone).Format(timeLayout))
	}
	return moment, nil
}

// onDay reads a time of day, and perhaps a date, a weekday, "today" or "tomorrow". It returns the zero time for anything else.
func onDay(text string, zone *time.Location, now time.Time) time.Time {
	today := onTheWall(now.In(zone)).Truncate(day)
	if date, clock, _ := strings.Cut(text, "T"); len(date) == len(time.DateOnly) && strings.Count(date, "-") == 2 {
		text = date + " " + clock
	}
	days, clock := []time.Time{today, today.Add(day)}, ""
	words := slices.DeleteFunc(strings.Fields(strings.ToLower(text)), func(word string) bool { return word == "at" || word == "on" })
	for i, word := range words {
		if named := daysNamed(strings.TrimSuffix(word, ","), today); named != nil {
			days, words = named, slices.Delete(words, i, i+1)
			break
		}
	}
	clock = strings.NewReplacer("noon", "12pm", "midnight", "12am", "a.m.", "am", "p.m.", "pm").Replace(strings.Join(words, ""))
	for _, layout := range []string{"15:04", time.TimeOnly, "3pm", "3:04pm"} {
		if read, err := time.Parse(layout, clock); err == nil {
			var moment time.Time
			for i := 0; i < len(days) && !moment.After(now); i++ {
				moment = firstReading(days[i].Add(read.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))), zone)
			}
			return moment
		}
	}
	return time.Time{}
}

// daysNamed returns the days that a word may mean, of which the first that has not passed counts.
func daysNamed(word string, today time.Time) []time.Time {
	if date, err := time.Parse(time.DateOnly, word); err == nil {
		return []time.Time{date}
	} else if ahead := slices.Index([]string{"today", "tomorrow"}, word); ahead >= 0 {
		return []time.Time{today.AddDate(0, 0, ahead)}
	}
	for ahead := range 7 {
		if date := today.AddDate(0, 0, ahead); len(word) >= 3 && strings.HasPrefix(strings.ToLower(date.Weekday().String()), word) {
			return []time.Time{date, date.AddDate(0, 0, 7)}
		}
	}
	return nil
}
