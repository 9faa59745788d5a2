package office

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// builtInFormat gives the formats that follow the reader's region in a form that means the same everywhere.
func builtInFormat(id int) string {
	switch {
	case 1 <= id && id <= 22:
		return strings.Split(`0|0.00|#,##0|#,##0.00|$#,##0;($#,##0)|$#,##0;($#,##0)|$#,##0.00;($#,##0.00)|$#,##0.00;($#,##0.00)|0%|0.00%|0.00E+00|# ?/?|# ??/??|`+
			`yyyy-mm-dd|d-mmm-yy|d-mmm|mmm-yy|h:mm AM/PM|h:mm:ss AM/PM|h:mm|h:mm:ss|yyyy-mm-dd h:mm`, "|")[id-1]
	case 37 <= id && id <= 44:
		return []string{"#,##0;(#,##0)", "#,##0.00;(#,##0.00)"}[(id-37)/2%2]
	case 45 <= id && id <= 48:
		return []string{"mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0"}[id-45]
	case 32 <= id && id <= 35, id == 55, id == 56:
		return "h:mm:ss"
	case 27 <= id && id <= 36, 50 <= id && id <= 58:
		return "yyyy-mm-dd"
	}
	return ""
}

// token is a piece of a number format: a code such as 0, % or yyyy, or else literal text.
type token struct{ code, literal string }

// section is the part of a number format for some values.
type section struct {
	tokens    []token
	condition string
	// locale is the end of its ID in hexadecimal, such as 804 for China.
	locale string
}

func (s section) index(codes ...string) int {
	return slices.IndexFunc(s.tokens, func(t token) bool { return slices.Contains(codes, t.code) })
}

func parseFormat(format string) []section {
	sections := []section{{}}
	for format != "" {
		s := &sections[len(sections)-1]
		_, size := utf8.DecodeRuneInString(format)
		first, rest, lower := format[:size], format[size:], strings.ToLower(format[:min(len(format), 8)])
		var t token
		switch {
		case first == ";":
			sections = append(sections, section{})
		case first == `"`:
			t.literal, rest, _ = strings.Cut(rest, `"`)
		case first == "[":
			var inside string
			inside, rest, _ = strings.Cut(rest, "]")
			t = s.bracket(inside)
		case first == `\` || first == "_" || first == "*":
			if _, size = utf8.DecodeRuneInString(rest); first == `\` {
				t.literal = rest[:size]
			}
			rest = rest[size:]
		case strings.HasPrefix(lower, "general"):
			t.code, rest = "@", format[len("general"):]
		case strings.HasPrefix(lower, "am/pm"):
			t.code, rest = "PM", format[len("am/pm"):]
		case strings.HasPrefix(lower, "a/p"):
			t.code, rest = "PM", format[len("a/p"):]
		case strings.HasPrefix(format, "上午/下午"):
			t.code, rest = "下午", format[len("上午/下午"):]
		case strings.HasPrefix(lower, "e+") || strings.HasPrefix(lower, "e-"):
			t, rest = token{"E", format[:2]}, format[2:]
		case strings.ContainsAny(lower[:1], "ymdhs") || strings.HasPrefix(lower, "aaa") || s.locale != "" && (first == "g" || first == "e"):
			rest = strings.TrimLeft(format, lower[:1]+strings.ToUpper(first))
			t.code = strings.ToLower(format[:len(format)-len(rest)])
		case strings.ContainsAny(first, "0#?.,%/@"):
			t = token{first, first}
		default:
			t.literal = first
		}
		if format = rest; t != (token{}) {
			s.tokens = append(s.tokens, t)
		}
	}
	return sections
}

// bracket reads a condition, a currency or elapsed time. A colour gives nothing.
func (s *section) bracket(inside string) (t token) {
	switch lower := strings.ToLower(inside); {
	case inside == "":
	case strings.ContainsAny(inside[:1], "<>="):
		s.condition = inside
	case inside[0] == '$':
		t.literal, s.locale, _ = strings.Cut(inside[1:], "-")
		s.locale = s.locale[max(len(s.locale)-3, 0):]
	case strings.Trim(lower, "hms") == "":
		t.code = "[" + lower
	}
	return t
}

func holds(condition string, value float64) bool {
	bound := strings.TrimLeft(condition, "<>=")
	limit, _ := strconv.ParseFloat(strings.TrimSpace(bound), 64)
	has := func(sign string) bool { return strings.Contains(strings.TrimSuffix(condition, bound), sign) }
	return has("<") && value < limit || has(">") && value > limit || has("=") && value == limit
}

// display shows a stored number as a spreadsheet does. What is no number stays as it is.
func display(stored, format string, from1904 bool) string {
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return stored
	} else if format == "" || len(format) > 255 {
		return general(value)
	}
	s, signed := choose(parseFormat(format), value)
	if slices.ContainsFunc(s.tokens, func(t token) bool { return t.code != "" && strings.ContainsAny(t.code[:1], "ymdhsage[") }) {
		return s.date(value, from1904)
	}
	text := s.number(math.Abs(value))
	if signed && value < 0 && strings.ContainsAny(text, "123456789") {
		return "-" + strings.TrimSpace(text)
	}
	return strings.TrimSpace(text)
}

// choose reports too whether the section leaves it to the caller to show a minus.
func choose(sections []section, value float64) (_ section, signed bool) {
	usual := [][]string{{}, {">=0"}, {">0", "<0"}}[min(len(sections), 3)-1]
	for i, condition := range usual {
		if own := sections[i].condition; own != "" {
			condition = own
		}
		if holds(condition, value) {
			return sections[i], condition != "<0" && condition != "<=0"
		}
	}
	return sections[len(usual)], len(sections) == 1 || sections[0].condition != ""
}

// significant has the 15 digits that a spreadsheet keeps, or all those of a whole number that is exact.
func significant(value float64) string {
	if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'e', 14, 64)
}

func general(value float64) string {
	rounded, _ := strconv.ParseFloat(significant(value), 64)
	if size := math.Abs(value); size != 0 && (size < 1e-9 || size >= 1e21) {
		return strconv.FormatFloat(rounded, 'E', -1, 64)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// fixed rounds halves up, as they stand in decimal.
func fixed(value float64, decimals int) (whole, fraction string) {
	exact, ok := new(big.Rat).SetString(significant(value))
	if !ok {
		return "", ""
	}
	whole, fraction, _ = strings.Cut(exact.FloatString(decimals), ".")
	return strings.TrimLeft(whole, "0"), fraction
}

func (t token) isDigit() bool { return t.code == "0" || t.code == "#" || t.code == "?" }

func countDigits(tokens []token) (n int) {
	for _, t := range tokens {
		if t.isDigit() {
			n++
		}
	}
	return n
}

func (s section) number(value float64) string {
	tokens, grouped := slices.Clone(s.tokens), false
	for i, t := range tokens {
		switch {
		case t.code == "%":
			value *= 100
		case t.code == "@":
			tokens[i].literal = general(value)
		case t.code != "," || countDigits(tokens[:i]) == 0:
		case countDigits(tokens[i:]) > 0 && tokens[i+1].code != ".":
			tokens[i].literal, grouped = "", true
		default:
			tokens[i].literal, value = "", value/1000
		}
	}
	if slash := s.index("/"); slash > 0 && tokens[slash-1].isDigit() {
		return fraction(tokens, slash, value)
	}
	var exponent string
	if e := s.index("E"); e >= 0 {
		value, exponent = scientific(tokens, e, value)
		tokens = tokens[:e]
	}
	point := s.index(".")
	if point < 0 || point > len(tokens) || countDigits(tokens) == 0 {
		point = len(tokens)
	}
	whole, decimals := fixed(value, countDigits(tokens[point:]))
	return fillWhole(tokens[:point], whole, grouped, point < len(tokens)) + fillDecimals(tokens[point:], decimals) + exponent
}

// fillWhole puts digits in their places from the right. The first place takes all that are left over.
func fillWhole(tokens []token, digits string, grouped, beforePoint bool) (text string) {
	places, placed := countDigits(tokens), 0
	put := func(digit string) {
		if grouped && placed > 0 && placed%3 == 0 {
			text = "," + text
		}
		text, placed = digit+text, placed+1
	}
	if places == 0 && beforePoint {
		text = digits
	}
	for _, t := range slices.Backward(tokens) {
		if !t.isDigit() {
			text = t.literal + text
			continue
		}
		if digits == "" && t.code == "0" {
			put("0")
		}
		places--
		for more := true; digits != "" && more; more = places == 0 {
			put(digits[len(digits)-1:])
			digits = digits[:len(digits)-1]
		}
	}
	return text
}

func fillDecimals(tokens []token, digits string) (text string) {
	digits = strings.TrimRight(digits, "0")
	for _, t := range tokens {
		switch {
		case !t.isDigit():
			text += t.literal
		case digits != "":
			text, digits = text+digits[:1], digits[1:]
		case t.code == "0":
			text += "0"
		}
	}
	return text
}

func scientific(tokens []token, e int, value float64) (mantissa float64, exponent string) {
	point := slices.IndexFunc(tokens[:e+1], func(t token) bool { return t.code == "." || t.code == "E" })
	step, power := max(countDigits(tokens[:point]), 1), 0
	if value != 0 {
		_, digits, _ := strings.Cut(strconv.FormatFloat(value, 'e', countDigits(tokens[point:e])+step-1, 64), "e")
		power = int(math.Floor(float64(number(digits))/float64(step))) * step
	}
	sign := strings.TrimSuffix(tokens[e].literal, "-")
	if power < 0 {
		sign = sign[:1] + "-"
	}
	return value / math.Pow10(power), sign + fillWhole(tokens[e+1:], strconv.Itoa(max(power, -power)), false, false)
}

func fraction(tokens []token, slash int, value float64) string {
	start, end, given := slash, slash+1, ""
	for start > 0 && tokens[start-1].isDigit() {
		start--
	}
	for ; end < len(tokens) && (tokens[end].isDigit() || number(tokens[end].literal) > 0); end++ {
		given += tokens[end].literal
	}
	var whole float64
	if countDigits(tokens[:start]) > 0 {
		whole = math.Floor(value)
	}
	part, denominator := value-whole, float64(max(number(given), 1))
	miss := func(d float64) float64 { return math.Abs(part - math.Round(part*d)/d) }
	for d := 2.0; number(given) == 0 && d < math.Pow10(min(len(given), 4)); d++ {
		if miss(d) < miss(denominator)-1e-12 {
			denominator = d
		}
	}
	numerator := math.Round(part * denominator)
	text := general(numerator) + "/" + general(denominator)
	digits, _ := fixed(whole, 0)
	if countDigits(tokens[:start]) > 0 && (numerator == 0 || numerator == denominator) {
		digits, text = general(math.Round(value)), ""
	}
	return fillWhole(tokens[:start], digits, false, false) + text + fillDecimals(tokens[end:], "")
}
