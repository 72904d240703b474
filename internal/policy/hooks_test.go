package policy

import (
	"fmt"
	"testing"
)

func TestACommentTakesATitleOnlyWhereItStaysCode(t *testing.T) {
	for message, valid := range map[string]bool{
		"@acme/web: {{title}} waits.":                      true,
		"Say `@dependabot rebase` to mend {{ title }}.":    true,
		"{{title}}\n\n| Reason |\n|---|\n| {{reason}} |":   true,
		"<details>\n\n{{title}}\n\n</details>":             true,
		"Rebase `#{{number}} {{title}} soon`.":             false,
		"Don`t merge\n{{title}}":                           false,
		"| Title | Why |\n|---|---|\n| {{title}} | late |": false,
		"<details>\n<summary>{{title}}</summary>":          false,
		`\{{title}}`: false,
	} {
		_, err := Parse(fmt.Appendf(nil, "hooks: [{name: a, on: conflict, action: comment, params: {message: %q}}]", message))
		if (err == nil) != valid {
			t.Errorf("%q: got %v", message, err)
		}
	}
}
