package setup_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot"
	"github.com/approvebot/approvebot/internal/cli/setup"
	"github.com/approvebot/approvebot/internal/config"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheGuideListsEveryVariable(t *testing.T) {
	var table strings.Builder
	for _, v := range config.Variables() {
		if v.Default != "" {
			v.Default = "`" + v.Default + "`"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", v.Name, v.Default, map[bool]string{true: "yes"}[v.Secret], v.Meaning)
	}
	if !strings.Contains(read(t, "docs/setup.md"), "|---|\n"+table.String()+"\n") {
		t.Errorf("the table in docs/setup.md should be:\n%s", &table)
	}
}

func TestOnlyRealVariablesAreMentioned(t *testing.T) {
	for _, path := range []string{"docs/setup.md", "Dockerfile", "compose.yml"} {
		for _, name := range regexp.MustCompile(`APPROVEBOT_\w+`).FindAllString(read(t, path), -1) {
			if !slices.ContainsFunc(config.Variables(), func(v config.Variable) bool { return name == v.Name || v.Secret && name == v.Name+"_FILE" }) {
				t.Errorf("%s mentions %s", path, name)
			}
		}
	}
}

func TestTheGuidesServerYAMLLoads(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/setup.md"))
	if _, err := config.ParseServer([]byte(example[1])); err != nil {
		t.Fatal(err)
	}
}

func TestAppYMLGivesEachReasonAndMarksWhatIsOptional(t *testing.T) {
	m, err := setup.ReadManifest()
	if err != nil {
		t.Fatal(err)
	}
	var optional []string
	for _, name := range append(slices.Sorted(maps.Keys(m.Permissions)), m.Events...) {
		if !regexp.MustCompile(`# .+\n  (- ` + name + `\n|` + name + `:)`).MatchString(approvebot.Manifest) {
			t.Errorf("%s has no reason", name)
		}
		if setup.Feature(name) != "" {
			optional = append(optional, name)
		}
	}
	if got := strings.Join(optional, " "); got != "actions deployments issues members merge_queues workflows merge_group issues deployment_protection_rule" {
		t.Errorf("optional: %s", got)
	}
}
