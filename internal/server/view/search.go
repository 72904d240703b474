package view

import (
	"strconv"
	"strings"
)

// Search is the words that someone typed. A row must have them all, in any letter case.
type Search []string

// SearchFor reads what was typed.
func SearchFor(typed string) Search { return strings.Fields(strings.ToLower(typed)) }

// Finds reports whether a row matches. A word such as acme/shop#2 or #2 names that number, and not #20.
func (s Search) Finds(repo string, number int, texts ...string) bool {
	if len(s) == 0 {
		return true
	}
	repo = strings.ToLower(repo)
	row := repo + "\n" + strings.ToLower(strings.Join(texts, "\n"))
	for _, word := range s {
		name, digits, _ := strings.Cut(word, "#")
		if digits != "" && digits == strconv.Itoa(number) && strings.HasSuffix(repo, name) {
			continue
		}
		if !strings.Contains(row, word) {
			return false
		}
	}
	return true
}

// InRepo reports whether a repository is the one named, or belongs to the owner named. An empty name admits all.
func InRepo(repo, named string) bool {
	owner, _, _ := strings.Cut(repo, "/")
	return named == "" || strings.EqualFold(repo, named) || strings.EqualFold(owner, named)
}
