package office

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// date shows a number of days as a date, a time of day or a length of time.
func (s section) date(days float64, from1904 bool) string {
	const lastDay = 2958465 // The end of the year 9999.
	if math.Abs(days) > lastDay {
		return general(days)
	}
	var text strings.Builder
	if s.index("[h", "[hh", "[m", "[mm", "[s", "[ss") >= 0 && days < 0 {
		text.WriteString("-")
		days = -days
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if 1 <= days && days < 60 {
		epoch = epoch.AddDate(0, 0, 1) // Excel counts a 29 February 1900.
	}
	unit := 1000 / math.Pow10(min(countDigits(s.tokens), 3))
	milliseconds := int64(math.Round(days*86400_000/unit) * unit)
	moment := time.UnixMilli(epoch.UnixMilli() + milliseconds).UTC()
	decimals := fmt.Sprintf("%03d", moment.Nanosecond()/1e6)
	for i, t := range s.tokens {
		width := min(len(strings.TrimPrefix(t.code, "[")), 2)
		pad := func(n int64) { fmt.Fprintf(&text, "%0*d", width, n) }
		spell := func(layouts ...string) { text.WriteString(moment.Format(layouts[min(len(t.code), len(layouts))-1])) }
		switch {
		case t.code == "":
			text.WriteString(t.literal)
		case t.code == "0" && decimals != "":
			text.WriteString(decimals[:1])
			decimals = decimals[1:]
		case t.code == "PM":
			spell("PM")
		case t.code == "下午":
			text.WriteString([]string{"上午", "下午"}[moment.Hour()/12])
		case t.code[0] == '[':
			pad(milliseconds / map[byte]int64{'h': 3600_000, 'm': 60_000, 's': 1000}[t.code[1]])
		case t.code[0] == 'a' && s.locale == "411":
			text.WriteString(string([]rune("日月火水木金土")[moment.Weekday()]) + strings.Repeat("曜日", min(len(t.code)-3, 1)))
		case t.code[0] == 'a':
			text.WriteString(strings.Repeat("星期", min(len(t.code)-3, 1)) + string([]rune("日一二三四五六")[moment.Weekday()]))
		case t.code[0] == 'g':
			name, _ := s.era(moment)
			text.WriteString(name)
		case t.code[0] == 'e':
			_, year := s.era(moment)
			pad(int64(year))
		case t.code[0] == 'y':
			spell("06", "06", "2006")
		case t.code[0] == 'm' && len(t.code) <= 2 && (s.neighbour(i, -1) == 'h' || s.neighbour(i, 1) == 's'):
			pad(int64(moment.Minute()))
		case t.code == "mmmmm":
			text.WriteString(moment.Month().String()[:1])
		case t.code[0] == 'm':
			spell("1", "01", "Jan", "January")
		case t.code[0] == 'd':
			spell("2", "02", "Mon", "Monday")
		case t.code[0] == 'h' && s.index("PM", "下午") >= 0:
			spell("3", "03")
		case t.code[0] == 'h':
			pad(int64(moment.Hour()))
		case t.code[0] == 's':
			pad(int64(moment.Second()))
		default:
			text.WriteString(t.literal)
		}
	}
	return text.String()
}

// era counts years as Japan and Taiwan do.
func (s section) era(moment time.Time) (name string, year int) {
	if s.locale == "404" && moment.Year() > 1911 {
		return "民國", moment.Year() - 1911
	}
	for i, start := range []int{2019_05_01, 1989_01_08, 1926_12_25, 1912_07_30, 1868_09_08} {
		if s.locale == "411" && number(moment.Format("20060102")) >= start {
			return strings.Fields("令和 平成 昭和 大正 明治")[i], moment.Year() - start/1_00_00 + 1
		}
	}
	return "", moment.Year()
}

// neighbour is the letter of the nearest part of a date before or after token i, which tells minutes from months.
func (s section) neighbour(i, step int) byte {
	for i += step; i >= 0 && i < len(s.tokens); i += step {
		if code := strings.TrimPrefix(s.tokens[i].code, "["); code != "" && code[0] >= 'a' {
			return code[0]
		}
	}
	return 0
}
