package bump

import (
	"html"
	"regexp"
	"slices"
	"strings"
)

// claim is what one source says of one dependency. Any part but the name can be missing.
type claim struct {
	name, from, to string
	// size is the source's own word for the move.
	size    size
	removed bool
}

// statements collects what the bot's texts say.
type statements struct {
	claims []claim
	// headlines come from Renovate's subjects, whose name may be that of a group.
	headlines []claim
	// floor is a size claimed for the whole pull request.
	floor size
	// refresh reports lock file maintenance.
	refresh bool
	// group reports a subject that announces updates, and is no refresh under another name.
	group bool
	// targets are further versions that a subject names, in a form too loose to give an entry.
	targets []claim
	// types holds the bot's word for how each dependency is used, such as "direct:development" or "devDependencies".
	types map[string]string
}

func (s *statements) all() []claim { return slices.Concat(s.claims, s.headlines) }

func (s *statements) setType(name, word string) {
	if s.types == nil {
		s.types = map[string]string{}
	}
	// A package that is listed twice is for development only if both entries say so.
	if old, listed := s.types[lockKey(name)]; word != "" && (!listed || developmentType.MatchString(old) || old == "indirect") {
		s.types[lockKey(name)] = word
	}
}

// rangeText is a version, or a range with all its terms.
const rangeText = `(?:[~^<>=!]+ ?)?\S+?(?:(?:(?:,| \|\|?)? ?[~^<>=!]+ ?| \|\|? | - \d)\S*?)*`

var (
	linkPattern    = regexp.MustCompile(`\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\([^)]*\)`)
	movePattern    = regexp.MustCompile(`(?i)\b(?:bump|update|upgrade)[sd]? (?:dependency )?(\S+)(?: requirement)? from (.+?) to (` + rangeText + `)\.?(?: .*)?$`)
	sentenceStart  = regexp.MustCompile(`^(?:[-*] )?(?:Bump|Update)[sd]? `)
	removalPattern = regexp.MustCompile(`^Removes (\S+?)(?:\.|\. .*)?$`)
	headline       = regexp.MustCompile(`(?i)\b(?:update|pin) (?:(?:dependency|module|rust crate|plugin|helm release|terraform|gem|buildpack) )?(.+?)(?: (action|docker tag|docker digest|digest|orb))? to (\S+)`)
	refreshPattern = regexp.MustCompile(`(?i)(?:^|[^\pL\pN] )lock file maintenance`)
	groupPattern   = regexp.MustCompile(`(?i)\bupdate\b`)
	lockPattern    = regexp.MustCompile(`(?i)\block`)
	// A common template of Renovate's ends its subjects in "(1.0.0 ➔ 1.0.1)".
	subjectArrow    = regexp.MustCompile(`(\S+) \( ?\S+ (?:->|→|➔) ([^\s)]+) ?\)`)
	swapPattern     = regexp.MustCompile(`(?i)\b(?:replace dependency|roll back) `)
	arrowPattern    = regexp.MustCompile(`^(.*?)\s*(?:->|→)\s*(.*)$`)
	detailsTag      = regexp.MustCompile(`</?details\b[^>]*>`)
	developmentType = regexp.MustCompile(`^(?:direct:development|devDependencies|dev-dependencies|require-dev|dev)$`)
	markup          = strings.NewReplacer("`", "", "\u200b", "", `\|`, "¦")
)

// sizeWords are the bots' own names for a move.
var sizeWords = map[string]size{
	"patch": patch, "minor": minor, "major": major, "digest": digest, "pindigest": digest,
	"replacement": unknown, "rollback": downgrade,
}

// plain strips Markdown from one line.
func plain(line string) string {
	if strings.Contains(line, "](") {
		line = linkPattern.ReplaceAllString(line, "$1")
	}
	return strings.TrimSpace(markup.Replace(html.UnescapeString(line)))
}

// ownWords drops the release notes that a body quotes, which tell of other projects' bumps.
func ownWords(body string) string {
	body, _, _ = strings.Cut(body, "\n### Release Notes")
	var own strings.Builder
	depth, start := 0, 0
	for _, tag := range detailsTag.FindAllStringIndex(body, -1) {
		if depth == 0 {
			own.WriteString(body[start:tag[0]] + "\n")
		}
		if body[tag[0]+1] == '/' {
			depth = max(depth-1, 0)
		} else {
			depth++
		}
		start = tag[1]
	}
	if depth == 0 {
		own.WriteString(body[start:])
	}
	return own.String()
}

func (s *statements) readSubject(subject string, renovate bool) {
	subject = plain(subject)
	if strings.Contains(subject, "(major)") {
		s.floor = max(s.floor, major)
	}
	if s.readMove(subject) || !renovate {
		return
	}
	if swapPattern.MatchString(subject) {
		s.floor = max(s.floor, unknown)
	}
	s.refresh = s.refresh || refreshPattern.MatchString(subject)
	s.group = s.group || groupPattern.MatchString(subject) && !lockPattern.MatchString(subject)
	if m := subjectArrow.FindStringSubmatch(subject); m != nil {
		s.targets = append(s.targets, claim{name: m[1], to: m[2]})
	}
	if m := headline.FindStringSubmatch(subject); m != nil {
		c := claim{name: m[1], to: m[3]}
		if strings.HasSuffix(strings.ToLower(m[2]), "digest") {
			c.size = digest
		}
		s.headlines = append(s.headlines, c)
	}
}

func (s *statements) readMove(line string) bool {
	m := movePattern.FindStringSubmatch(line)
	if m != nil {
		s.claims = append(s.claims, claim{name: m[1], from: m[2], to: m[3]})
	}
	return m != nil
}

// readProse reads the sentences and tables of a commit message or a body.
func (s *statements) readProse(text string) {
	var header []string
	for raw := range strings.Lines(text) {
		line := plain(raw)
		if strings.HasPrefix(line, "|") {
			cells := strings.Split(strings.Trim(line, "|"), "|")
			for i := range cells {
				cells[i] = strings.ReplaceAll(strings.TrimSpace(cells[i]), "¦", "|")
			}
			if header == nil {
				header = cells
			} else if strings.Trim(line, "|-: ") != "" {
				s.readRow(header, cells)
			}
			continue
		}
		header = nil
		if m := removalPattern.FindStringSubmatch(line); m != nil {
			s.claims = append(s.claims, claim{name: m[1], removed: true})
		} else if sentenceStart.MatchString(line) {
			s.readMove(line)
		}
	}
}

func (s *statements) readRow(header, cells []string) {
	cell := func(title string) string {
		if i := slices.IndexFunc(header, func(h string) bool { return strings.EqualFold(h, title) }); i >= 0 && i < len(cells) {
			return cells[i]
		}
		return ""
	}
	word := strings.ToLower(cell("update"))
	if word == "lockfilemaintenance" {
		s.refresh = true
		return
	}
	// What follows the name is a link, such as "(source)".
	name, _, _ := strings.Cut(cell("package"), " ")
	if name == "" {
		return
	}
	s.setType(name, cell("type"))
	c := claim{name: name, from: cell("from"), to: cell("to"), size: sizeWords[word]}
	if m := arrowPattern.FindStringSubmatch(cell("change")); m != nil {
		c.from, c.to = m[1], m[2]
	}
	if arrowPattern.MatchString(cell("package")) {
		c.size = unknown
	}
	s.claims = append(s.claims, c)
}

// readMetadata reads Dependabot's block. A YAML parser would turn version 1.10 into the number 1.1.
func (s *statements) readMetadata(message string) {
	_, block, _ := strings.Cut(message, "updated-dependencies:")
	first := len(s.claims)
	for line := range strings.Lines(block) {
		line = strings.TrimSpace(line)
		if line == "..." {
			return
		}
		line, opens := strings.CutPrefix(line, "- ")
		if opens {
			s.claims = append(s.claims, claim{name: "(unnamed)"})
		}
		if len(s.claims) == first {
			continue
		}
		key, value, _ := strings.Cut(line, ":")
		value = strings.Trim(value, ` "'`)
		switch c := &s.claims[len(s.claims)-1]; {
		case value == "":
		case key == "dependency-name":
			c.name = value
		case key == "dependency-version":
			c.to = value
		case key == "dependency-type":
			s.setType(c.name, value)
		case key == "update-type":
			if c.size = sizeWords[strings.TrimPrefix(value, "version-update:semver-")]; c.size == silent {
				c.size = unknown
			}
		}
	}
}

func (s *statements) names() []string {
	var names []string
	for _, c := range s.all() {
		names = append(names, c.name)
	}
	return names
}
