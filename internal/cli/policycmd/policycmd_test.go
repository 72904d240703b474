package policycmd

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/policy"
)

func run(args ...string) (string, error) {
	var out strings.Builder
	root := &cobra.Command{Use: "policy"}
	root.AddCommand(Commands()...)
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.Execute()
	return out.String(), err
}

func expect(t *testing.T, fails bool, want string, args ...string) {
	t.Helper()
	if out, err := run(args...); (err != nil) != fails || !strings.Contains(out, want) {
		t.Errorf("%v: error %v, output:\n%s\nwant failure %v and %q", args, err, out, fails, want)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := create(path, text); err != nil {
		t.Fatal(err)
	}
}

func TestInitWritesAValidPolicyOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, true, "approvebot policy init", "check")
	expect(t, false, "Wrote .github/approvebot.yml", "init")
	expect(t, false, "is valid: 1 rule,", "check")
	expect(t, false, "has no tests", "test")
	expect(t, true, "already exists", "init")
	expect(t, false, policy.Starter, "init", "-")
}

func TestInASubfolderTheClonesPolicyIsMeant(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	write(t, ".git/HEAD", "")
	write(t, "web/src/index.js", "")
	t.Chdir("web/src")
	expect(t, false, "Wrote ../../.github/approvebot.yml", "init")
	expect(t, false, "is valid: 1 rule,", "check")
	t.Chdir(top)
	expect(t, false, ".github/approvebot.yml is valid", "check")
}

func TestInitDoesNotShadowTheOtherEnding(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, ".github/approvebot.yaml", "dry_run: true\n")
	expect(t, true, "approvebot.yaml already exists", "init")
	expect(t, false, "the App does nothing", "check")
	if _, err := os.Stat(policy.Paths[0]); err == nil {
		t.Error("init wrote a second policy")
	}
}

func TestCheckPrintsEveryMistakeWithItsPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "p.yml", "dry_run: maybe\nmerge:\n  methd: squash\n")
	expect(t, true, "p.yml:1:10: dry_run: expected true or false", "check", "p.yml")
	expect(t, true, `p.yml:3:3: merge: unknown key "methd"; did you mean "method"?`, "test", "p.yml")
	write(t, "big.yml", strings.Repeat("# padding\n", policy.MaxSize))
	expect(t, true, "256 KB", "check", "big.yml")
	expect(t, true, "one file at a time", "check", "p.yml", "big.yml")
}

func TestTestReportsFailuresAtTheirLine(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "p.yml", policy.Starter+"tests:\n  - name: patch\n    request: {kind: self-merge, update_type: patch}\n    expect: auto-approve\n")
	expect(t, false, "1 test passed, with the server at level 3", "test", "p.yml")
	expect(t, true, `p.yml:19:1: FAIL "patch": expected auto-approve, got operator-approve at level 2`, "test", "p.yml", "--level", "2")
	expect(t, true, "from 0 to 6", "test", "p.yml", "--level", "7")
}

func TestSchemaIsPrinted(t *testing.T) {
	expect(t, false, `"tool_approval"`, "schema")
}

func TestCheckShowAndTestCombineWithTheOwnersFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "owner.yml", policy.Starter+"locked: [dry_run]\ntests: [{name: patch, request: {kind: self-merge, update_type: patch}, expect: auto-approve}]\n")
	write(t, "p.yml", "extends: owner\ndry_run: true\nmerge: {method: merge}\n")
	expect(t, false, "is valid: 1 rule,", "check", "owner.yml")
	expect(t, false, "only this file was checked", "check", "p.yml")
	expect(t, true, "--owner FILE", "test", "p.yml")
	expect(t, false, "p.yml:2:10: warning: dry_run: the owner has locked this", "check", "p.yml", "--owner", "owner.yml")
	expect(t, false, "1 test passed", "test", "p.yml", "--owner", "owner.yml")
	expect(t, false, "dry_run: false # owner, locked\n", "show", "p.yml", "--owner", "owner.yml")
	expect(t, false, "  method: merge # this file\n", "show", "p.yml", "--owner", "owner.yml")
	expect(t, true, "missing.yml does not exist", "check", "p.yml", "--owner", "missing.yml")
	expect(t, true, "p.yml:1:10: extends: this is the owner's file", "check", "owner.yml", "--owner", "p.yml")
}

func TestInitSaysWhatIsSentWhere(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, false, "to OSV, for advisories, and to deps.dev", "init")
}
