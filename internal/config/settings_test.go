package config

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var testKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func keyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(testKey())}))
}

// load takes NAME=value without the prefix, over a working minimum.
func load(pairs ...string) (Settings, error) {
	env := map[string]string{"APP_ID": "7", "PRIVATE_KEY": keyPEM(), "WEBHOOK_SECRET": "hook"}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return Load(func(name string) string { return env[strings.TrimPrefix(name, "APPROVEBOT_")] })
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDefaults(t *testing.T) {
	s := must(load())
	if s.Listen != "127.0.0.1:8080" || s.Database != "approvebot.db" || s.AppID != 7 || s.WritesPerMinute != 60 || s.ContentPerHour != 500 ||
		s.SweepInterval != time.Minute || s.Retention != 90*24*time.Hour || s.PublicURL != "" || s.Server == nil || s.Server.DefaultPolicy != nil {
		t.Errorf("got %+v", s)
	}
}

func TestLoadReadsExactlyTheDeclaredVariables(t *testing.T) {
	read := map[string]bool{envFile.Name: true}
	_, _ = Load(func(name string) string { read[name] = true; return "" })
	for _, v := range Variables() {
		if !read[v.Name] || v.Secret && !read[v.Name+fileSuffix] {
			t.Errorf("%s is not read as declared", v.Name)
		}
		delete(read, v.Name)
		delete(read, v.Name+fileSuffix)
	}
	if len(read) > 0 {
		t.Errorf("undeclared: %v", read)
	}
}

func TestEndpoints(t *testing.T) {
	const public = "https://github.com https://api.github.com/ https://api.github.com/graphql"
	const enterprise = "https://git.example https://git.example/api/v3/ https://git.example/api/graphql"
	for typed, want := range map[string]string{
		"": public, "https://GitHub.com/": public, "https://api.github.com": public,
		"https://git.example": enterprise, "https://git.example/api/v3/": enterprise,
		"https://acme.ghe.com":  "https://acme.ghe.com https://api.acme.ghe.com/ https://api.acme.ghe.com/graphql",
		"http://127.0.0.1:9000": "http://127.0.0.1:9000 http://127.0.0.1:9000/api/v3/ http://127.0.0.1:9000/api/graphql",
	} {
		if s := must(load("GITHUB_URL=" + typed)); s.GitHubURL+" "+s.RESTURL+" "+s.GraphQLURL != want {
			t.Errorf("%q: got %s %s %s", typed, s.GitHubURL, s.RESTURL, s.GraphQLURL)
		}
	}
}

func TestLevel(t *testing.T) {
	for typed, want := range map[string]int{"": 0, "-1": 0, "high": 0, "3.5": 0, "0": 0, " 3\r": 3, "6": 6, "9": 6} {
		warns := want == 0 && typed != "0" || typed == "9"
		if s := must(load("ACMM_LEVEL=" + typed)); s.Level != want || (len(s.Warnings) == 1) != warns {
			t.Errorf("%q: level %d, warnings %q", typed, s.Level, s.Warnings)
		}
	}
}

func TestAShortOwnerTokenWorksWithAWarning(t *testing.T) {
	for token, warnings := range map[string]int{"": 0, "short": 1, strings.Repeat("long", 4): 0} {
		s := must(load("ACMM_LEVEL=3", "OWNER_TOKEN="+token))
		if s.OwnerToken != token || len(s.Warnings) != warnings || warnings > 0 && strings.Contains(s.Warnings[0], token) {
			t.Errorf("%q: got %q, with the warnings %q", token, s.OwnerToken, s.Warnings)
		}
	}
}

func TestLimitsNeedNoCredentials(t *testing.T) {
	env := map[string]string{serverFile.Name: file(t, "floors: {count: 2}")}
	for typed, want := range map[string]int{"": 0, " 4 ": 4, "9": 6, "high": 0} {
		env[level.Name] = typed
		s, hasLevel, err := Limits(func(name string) string { return env[name] })
		if err != nil || s.Level != want || hasLevel != (typed != "") || s.Server.Floors.Count != 2 {
			t.Errorf("%q: got level %d, %t, %v", typed, s.Level, hasLevel, err)
		}
	}
}

func TestAKeyIsReadHoweverItWasPasted(t *testing.T) {
	pkcs8 := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(testKey()))})
	forms := []string{string(pkcs8), `"` + keyPEM() + `"`}
	for _, lineBreak := range []string{`\n`, "\r\n", `\r\n`, " ", "\n  "} {
		forms = append(forms, strings.ReplaceAll(keyPEM(), "\n", lineBreak))
	}
	for i, form := range forms {
		if s, err := load("PRIVATE_KEY=" + form); err != nil || !bytes.Equal(s.PrivateKey, []byte(keyPEM())) {
			t.Errorf("form %d: %v", i, err)
		}
	}
}

func TestSecretsFromFiles(t *testing.T) {
	s := must(load("PRIVATE_KEY=", "PRIVATE_KEY_FILE="+file(t, keyPEM()), "WEBHOOK_SECRET=", "WEBHOOK_SECRET_FILE="+file(t, "\uFEFFa b\r\n"),
		"WEBHOOK_SECRET_PREVIOUS_FILE="+file(t, "old\n"), "DATABASE_FILE="+file(t, "postgres://db/x\n")))
	if s.WebhookSecret != "a b" || s.PreviousWebhookSecret != "old" || s.Database != "postgres://db/x" {
		t.Errorf("got %q, %q, %q", s.WebhookSecret, s.PreviousWebhookSecret, s.Database)
	}
	if location, err := Database(func(string) string { return "" }); location != "approvebot.db" || err != nil {
		t.Errorf("got %q, %v", location, err)
	}
}

func TestABadSettingIsOneLineThatNamesIt(t *testing.T) {
	const secret = "do-not-print"
	for want, pairs := range map[string][]string{
		"approvebot setup":                     {"APP_ID=", "PRIVATE_KEY=", "WEBHOOK_SECRET="},
		"APPROVEBOT_APP_ID is not set":         {"APP_ID="},
		"APPROVEBOT_APP_ID is not a positive":  {"APP_ID=Iv1.abc"},
		"APPROVEBOT_WEBHOOK_SECRET is not set": {"WEBHOOK_SECRET= "},
		"APPROVEBOT_PRIVATE_KEY is not set":    {"PRIVATE_KEY="},
		"APPROVEBOT_PRIVATE_KEY is not an RSA": {"PRIVATE_KEY=" + secret},
		"APPROVEBOT_PRIVATE_KEY_FILE: cannot":  {"PRIVATE_KEY=", "PRIVATE_KEY_FILE=" + secret + "\n"},
		"APPROVEBOT_OWNER_TOKEN_FILE: the":     {"OWNER_TOKEN_FILE=" + file(t, "\n")},
		"are both set":                         {"WEBHOOK_SECRET_FILE=" + file(t, secret)},
		"APPROVEBOT_CLIENT_SECRET go together": {"CLIENT_ID=x"},
		"more than one key":                    {"PRIVATE_KEY=" + keyPEM() + keyPEM()},
		"; set APPROVEBOT_CONFIG":              {"CONFIG_FILE=" + file(t, "floors: {count: 2}")},
		"directory; write the path out":        {"PRIVATE_KEY=", "PRIVATE_KEY_FILE=~/key.pem"},
		"stands; write the path out":           {"DATABASE=$HOME/approvebot.db"},
		"APPROVEBOT_LISTEN":                    {"LISTEN=8080"},
		"APPROVEBOT_GITHUB_URL":                {"GITHUB_URL=git.example"},
		"APPROVEBOT_PUBLIC_URL":                {"PUBLIC_URL=https://user:" + secret + "@bot.example"},
		"APPROVEBOT_WRITES_PER_MINUTE":         {"WRITES_PER_MINUTE=-1"},
		"APPROVEBOT_SWEEP_INTERVAL":            {"SWEEP_INTERVAL=0s"},
		"APPROVEBOT_CONFIG: cannot read":       {"CONFIG=absent.yml"},
		`line 2, column 1: unknown key "owner`: {"CONFIG=" + file(t, "\nowner: []\nfloor: {}")},
	} {
		_, err := load(pairs...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), secret) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheDatabaseIsAPathOrAPostgresURL(t *testing.T) {
	const password = "do-not-print"
	address := "://user:" + password + "@db/x"
	for _, typed := range []string{`"postgres` + address + `"`, "mysql" + address, "Postgres" + address, "host=db password=" + password, "sqlite:a.db", "file:a.db", `"a.db"`} {
		if _, err := load("DATABASE=" + typed); err == nil || !strings.Contains(err.Error(), "neither a path nor") || strings.Contains(err.Error(), password) {
			t.Errorf("%s: %v", typed, err)
		}
	}
	for _, typed := range []string{" postgres" + address + "?host=/run\n", "postgresql" + address, "my data/a.db ", `C:\data\a.db`} {
		if s, err := load("DATABASE=" + typed); err != nil || s.Database != strings.TrimSpace(typed) {
			t.Errorf("%q: got %q, %v", typed, s.Database, err)
		}
	}
}

func TestQuotesAndSpacesAroundTheWebhookSecretAreNamed(t *testing.T) {
	for secret, warnings := range map[string]int{`"hook"`: 1, "“hook”": 1, "hook ": 1, `h"o k'`: 0} {
		if s := must(load("ACMM_LEVEL=3", "WEBHOOK_SECRET="+secret)); s.WebhookSecret != secret || len(s.Warnings) != warnings {
			t.Errorf("%q: got %q, with the warnings %q", secret, s.WebhookSecret, s.Warnings)
		}
	}
}

func TestTheWebhooksAddressServesAsThePublicOne(t *testing.T) {
	if s := must(load("PUBLIC_URL=https://bot.example/api/github/hook/")); s.PublicURL != "https://bot.example" {
		t.Errorf("got %s", s.PublicURL)
	}
}

func emptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, prefix) {
			t.Setenv(name, "")
		}
	}
}

func TestAVariableThatNothingReadsIsNamed(t *testing.T) {
	emptyFolder(t)
	t.Setenv(envFile.Name, file(t, "# Lines may end in a bare CR.\rAPPROVEBOT_DATABASE_URL=do-not-print\rAPPROVEBOT_PRIVATE_KEY_FILE=k\rOTHER=1\r"))
	for name, value := range map[string]string{
		"ACM_LEVEL": "3", "VERBOSE": "1", "URL": "x", "AGENT_TOKEN_FILE": "x",
		"SERVICE_HOST": "10.0.0.1", "PORT": "tcp://10.0.0.1:80", "DB_PORT_5432_TCP_PROTO": "tcp",
	} {
		t.Setenv(prefix+name, value)
	}
	const stray = " is not a variable of approvebot, and has no effect; "
	if got := Strays(); !slices.Equal(got, []string{
		"APPROVEBOT_ACM_LEVEL" + stray + "if you meant APPROVEBOT_ACMM_LEVEL, rename it",
		"APPROVEBOT_DATABASE_URL" + stray + "if you meant APPROVEBOT_DATABASE, rename it",
		"APPROVEBOT_VERBOSE" + stray + "remove it, or find its name in docs/setup.md",
	}) {
		t.Errorf("got %q", got)
	}
}

func TestEnvironmentLiesOverTheFile(t *testing.T) {
	emptyFolder(t)
	if getenv := must(Environment()); getenv(appID.Name) != "" {
		t.Error("a value without a file")
	}
	saved := "\uFEFF# saved\nexport APPROVEBOT_APP_ID = 7 # the id\nAPPROVEBOT_ACMM_LEVEL=3\n\nAPPROVEBOT_PRIVATE_KEY=\"" + keyPEM() + "\"\n" +
		"APPROVEBOT_WEBHOOK_SECRET=a$b#c=\nAPPROVEBOT_WEBHOOK_SECRET_PREVIOUS='x #y\\n'\nAPPROVEBOT_OWNER_TOKEN=saved\nAPPROVEBOT_PUBLIC_URL= # none\n"
	if err := os.WriteFile(EnvFile, []byte(strings.ReplaceAll(saved, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(level.Name, "1")
	t.Setenv(ownerToken.Name+fileSuffix, file(t, "from-the-process"))
	s := must(Load(must(Environment())))
	if got := []string{s.WebhookSecret, s.PreviousWebhookSecret, s.OwnerToken}; s.AppID != 7 || s.Level != 1 || !slices.Equal(got, []string{"a$b#c=", `x #y\n`, "from-the-process"}) {
		t.Errorf("got id %d, level %d, %q", s.AppID, s.Level, got)
	}
	for path, want := range map[string]string{"absent.env": "cannot read absent.env", file(t, "A=1\n\nstray\n\n"): ":3: expected NAME=value", file(t, "A=\"open\nB=2"): ":1: the value of A"} {
		t.Setenv(envFile.Name, path)
		if _, err := Environment(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
