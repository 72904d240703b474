// Package manual checks the README and the guide against the program, and every page's links.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
)

const (
	root   = "../../../"
	readme = root + "README.md"
	index  = root + "docs/README.md"
	// An example's first line says which file it is. Without one, it is a repository's policy.
	serverFile = "# The file in APPROVEBOT_CONFIG"
	ownerFile  = "# acme/.github:"
)

var (
	fenced      = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func pages(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(root + pattern)
		if err != nil || len(found) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		paths = append(paths, found...)
	}
	return paths
}

func examples(t *testing.T, page string) (sources []string) {
	t.Helper()
	for _, block := range fenced.FindAllStringSubmatch(read(t, page), -1) {
		if block[1] == "yaml" {
			sources = append(sources, block[2])
		}
	}
	return sources
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return fenced.ReplaceAllString(read(t, page), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	for _, m := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryExampleInTheGuideIsValidAndPassesItsOwnTests(t *testing.T) {
	var tested int
	for _, page := range pages(t, "README.md", "docs/guide/*.md") {
		var owner *policy.Policy
		for _, src := range examples(t, page) {
			if strings.HasPrefix(src, serverFile) {
				if _, err := config.ParseServer([]byte(src)); err != nil {
					t.Errorf("%s: %v in:\n%s", page, err, src)
				}
				continue
			}
			p, err := policy.Parse([]byte(src))
			if err == nil && p.Extends != "" {
				p, err = p.Under(owner)
			}
			if err != nil {
				t.Errorf("%s: %v in:\n%s", page, err, src)
				continue
			}
			if strings.HasPrefix(src, ownerFile) {
				owner = p
			}
			for _, result := range p.RunTests(desk.Desk{Level: 3}) {
				tested++
				if !result.Passed {
					t.Errorf("%s: %s: %s", page, result.Name, result.Detail)
				}
			}
		}
	}
	if tested == 0 {
		t.Error("no example has tests")
	}
}

func TestTheFirstPolicyShownIsTheOneThatInitWrites(t *testing.T) {
	starter, err := policy.Parse([]byte(policy.Starter))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range []string{readme, root + "docs/guide/first-policy.md"} {
		shown, err := policy.Parse([]byte(examples(t, page)[0]))
		if err != nil || shown.Digest() != starter.Digest() {
			t.Errorf("%s shows another policy than the starter (%v)", page, err)
		}
	}
}

func TestEveryLinkLeadsToAFileAndItsHeading(t *testing.T) {
	for _, page := range pages(t, "*.md", "docs/*.md", "docs/guide/*.md") {
		for _, m := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			target := page
			file, anchor, _ := strings.Cut(m[1], "#")
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, m[1], err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, m[1])
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := read(t, index)
	for _, page := range pages(t, "docs/*.md", "docs/guide/*.md") {
		name := strings.TrimPrefix(filepath.ToSlash(page), root+"docs/")
		if name != "README.md" && !strings.Contains(listed, "("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}
