package console

import "strings"

const (
	// lastMarkerColumn bounds how deep lists and quotes nest, since each later line is matched against every level.
	lastMarkerColumn = 200
	// mostBrackets is for one run of lines, in which each link looks back at those that are still open.
	mostBrackets = 20_000
	// spare is what a short text may grow by.
	spare = 10_000
)

// costly reports whether parsing could take time or memory out of all proportion, as when 60 kB make a
// table whose short rows are padded to a hundred million cells. No text that is meant to be read comes near.
func costly(markdown string) bool {
	var cells, columns, brackets int
	for line := range strings.Lines(markdown) {
		if strings.Trim(line, " \t\r\n") == "" {
			columns, brackets = 0, 0
		} else if strings.Trim(line, "|:-> \t\r\n\v\f") == "" {
			columns = max(columns, strings.Count(line, "|"))
		}
		cells, brackets = cells+columns, brackets+strings.Count(line, "[")
		if cells > len(markdown)+spare || brackets > mostBrackets || nestsDeeply(line) {
			return true
		}
	}
	return false
}

func nestsDeeply(line string) bool {
	column := 0
	for i := 0; i < len(line)-1 && strings.IndexByte(" \t>-+*.)0123456789", line[i]) >= 0; i++ {
		if column++; line[i] == '\t' {
			column += 3
		}
		isMarker := line[i] == '>' || strings.IndexByte("-+*.)", line[i]) >= 0 && (line[i+1] == ' ' || line[i+1] == '\t')
		if isMarker && column > lastMarkerColumn {
			return true
		}
	}
	return false
}
