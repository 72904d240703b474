package policy

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/approvebot/approvebot/desk"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

const docs = "../../docs/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func yamlBlocks(t testing.TB, page string) (blocks []string) {
	for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(must(os.ReadFile(docs+page)), -1) {
		blocks = append(blocks, string(m[1]))
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no examples", page)
	}
	return blocks
}

func recipes(t testing.TB) []string { return yamlBlocks(t, "recipes.md") }

func TestEveryRecipePassesItsOwnTests(t *testing.T) {
	for _, src := range recipes(t) {
		p := parsed(t, src)
		if len(p.Tests) == 0 || !p.ToolApproval.Enabled || p.Level == nil {
			t.Fatalf("a recipe needs tests, a level and enabled: true:\n%s", src)
		}
		if warnings := p.Warnings(nil); len(warnings) > 0 {
			t.Errorf("%v in:\n%s", warnings, src)
		}
		for _, result := range p.RunTests(desk.Desk{Level: 6}) {
			if !result.Passed {
				t.Errorf("%s: %s", result.Name, result.Detail)
			}
		}
	}
}

func TestTheSchemaAndTheReaderAgree(t *testing.T) {
	compiler := validator.NewCompiler()
	if err := compiler.AddResource("policy.json", must(validator.UnmarshalJSON(bytes.NewReader(must(Schema()))))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("policy.json")
	agree := func(src string, valid bool) {
		_, readErr := Parse([]byte(src))
		schemaErr := schema.Validate(must(validator.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON([]byte(src)))))))
		if (readErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s\nreader: %v\nschema: %v", src, readErr, schemaErr)
		}
	}
	for _, src := range append(append(recipes(t), yamlBlocks(t, "policy.md")...), Starter, spelledOutDefaults, "tests: [{request: {kind: deploy}, verdict: deny}]") {
		agree(src, true)
	}
	for _, src := range []string{"dryrun: true", "acmm_level: 7", "merge: {method: ff}", "merge: {settle: 30}", "approvals: {role: owner}", "hooks: [{name: a}]", "tests: [{request: {kind: deploy}}]"} {
		agree(src, false)
	}
}

func keyRows(out *strings.Builder, prefix string, schema *jsonschema.Schema) {
	for name, key := range schema.Properties.FromOldest() {
		value, meaning := "", key.Description
		if key.Default != nil {
			value = fmt.Sprintf("`%s`", must(json.Marshal(key.Default)))
		}
		for _, required := range schema.Required {
			if required == name {
				value = "required"
			}
		}
		if key.Enum != nil {
			meaning += " One of `" + strings.ReplaceAll(strings.Trim(fmt.Sprint(key.Enum), "[]"), " ", "`, `") + "`."
		}
		if key.Properties == nil || prefix != "" {
			fmt.Fprintf(out, "| `%s%s` | %s | %s |\n", prefix, name, value, meaning)
		}
		if name == "windows" && prefix != "merge." {
			continue
		}
		if key.Properties != nil && name != "request" {
			keyRows(out, prefix+name+".", key)
		} else if key.Items != nil && key.Items.Properties != nil {
			keyRows(out, prefix+name+"[].", key.Items)
		}
	}
}

func TestGeneratedDocsAreCurrent(t *testing.T) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(Schema()), &schema); err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	table.WriteString("| Key | Default | Meaning |\n|---|---|---|\n")
	keyRows(&table, "", &schema)
	page := regexp.MustCompile(`(?m)^\| Key \| Default .*\n(\|.*\n)*`).ReplaceAllLiteral(must(os.ReadFile(docs+"policy.md")), []byte(table.String()))
	if !bytes.Contains(page, []byte(table.String())) {
		t.Error("docs/policy.md has no table of keys")
	}
	for name, want := range map[string][]byte{"policy.md": page, "policy.schema.json": must(Schema())} {
		if *update {
			if err := os.WriteFile(docs+name, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(must(os.ReadFile(docs+name)), want) {
			t.Errorf("docs/%s is stale; run: go test ./internal/policy -run GeneratedDocs -update", name)
		}
	}
}
