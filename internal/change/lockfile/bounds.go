package lockfile

import "bytes"

// A parser's time and memory follow a file's structure more than its size.
// These bounds lie far past any real file, and are checked before it runs.
const (
	maxContainers = 300_000
	maxValues     = 1_500_000
	// maxTreeParts applies where a parser builds a tree of the whole text.
	maxTreeParts = 500_000
	// The TOML parser recurses without a limit, and a stack overflow cannot be recovered from.
	maxDepth = 32
	// It also compares each key of a table with all the others.
	maxKeys = 2000
)

const errIntricate = problem("it has too many parts, or is nested too deeply")

func count(text []byte, marks string) (n int) {
	for i := range len(marks) {
		n += bytes.Count(text, []byte{marks[i]})
	}
	return n
}

func intricate(text []byte) bool {
	return count(text, "[{") > maxContainers || count(text, ",") > maxValues
}

func intricateTOML(text []byte) bool {
	// keys counts those of the table that is open at each depth. A package's own tables end with it.
	var keys [maxDepth + 2]int
	var depth, dots, parts, tables, packageTables int
	inValue := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{':
			if rest := text[i:]; depth == 0 && !inValue {
				switch keys[0] = 0; {
				case bytes.HasPrefix(rest, []byte("[[package]]")), bytes.HasPrefix(rest, []byte("[[packages]]")):
					packageTables = 0
				case bytes.HasPrefix(rest, []byte("[package.")), bytes.HasPrefix(rest, []byte("[[package.")), bytes.HasPrefix(rest, []byte("[[packages.")), bytes.HasPrefix(rest, []byte("[packages.")):
					packageTables++
				default:
					tables++
				}
			}
			depth, parts = depth+1, parts+1
			keys[depth] = 0
		case ']', '}':
			depth = max(depth-1, 0)
		case '=':
			inValue, parts = true, parts+1
			keys[depth]++
		case '.':
			dots, parts = dots+1, parts+1
		case ',':
			dots, parts = 0, parts+1
		case '\n':
			dots, inValue = 0, depth > 0
		case '#':
			for i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case '"', '\'':
			i = stringEnd(text, i)
		}
		if depth+dots > maxDepth || parts > maxTreeParts || max(keys[depth], tables, packageTables) > maxKeys {
			return true
		}
	}
	return false
}

// stringEnd returns the offset of the last quote of the TOML string that starts at i.
func stringEnd(text []byte, i int) int {
	quote := text[i : i+1]
	if triple := bytes.Repeat(quote, 3); bytes.HasPrefix(text[i:], triple) {
		quote = triple
	}
	for i += len(quote); i < len(text) && !bytes.HasPrefix(text[i:], quote); i++ {
		if text[i] == '\\' && quote[0] == '"' {
			i++
		}
	}
	// A string in triple quotes can end in quotes of its own.
	for len(quote) == 3 && i+3 < len(text) && text[i+3] == quote[0] {
		i++
	}
	return i + len(quote) - 1
}
