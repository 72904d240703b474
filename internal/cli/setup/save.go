package setup

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
)

const (
	varEnvFile       = "APPROVEBOT_ENV_FILE"
	varGitHubURL     = "APPROVEBOT_GITHUB_URL"
	varPublicURL     = "APPROVEBOT_PUBLIC_URL"
	varAppID         = "APPROVEBOT_APP_ID"
	varPrivateKey    = "APPROVEBOT_PRIVATE_KEY"
	varWebhookSecret = "APPROVEBOT_WEBHOOK_SECRET"
	varClientID      = "APPROVEBOT_CLIENT_ID"
	varClientSecret  = "APPROVEBOT_CLIENT_SECRET"
	varLevel         = "APPROVEBOT_ACMM_LEVEL"
	varOwnerToken    = "APPROVEBOT_OWNER_TOKEN"
)

// envFile is the file that the server reads its variables from.
type envFile string

func findEnvFile() envFile { return envFile(cmp.Or(os.Getenv(varEnvFile), config.EnvFile)) }

// vacant returns the server's present environment, unless that holds credentials.
func (path envFile) vacant() (getenv func(string) string, err error) {
	getenv = os.Getenv
	if _, err := os.Stat(string(path)); !errors.Is(err, fs.ErrNotExist) {
		if getenv, err = config.Environment(); err != nil {
			return nil, err
		}
		if text, _ := os.ReadFile(string(path)); !utf8.Valid(text) {
			return nil, reason.SetupFailed.Refuse("cannot add to %s, since it is not UTF-8; save it as UTF-8", path)
		}
	}
	for _, name := range []string{varAppID, varPrivateKey, varWebhookSecret, varClientID, varClientSecret} {
		if isSet(getenv, name) {
			where := string(path)
			if isSet(os.Getenv, name) {
				where = "the environment"
			}
			return nil, reason.AlreadySetUp.Refuse("%s is already set in %s, and set-up never replaces credentials; "+
				"check them with `approvebot doctor`, or remove them to register another App", name, where)
		}
	}
	return getenv, nil
}

func isSet(getenv func(string) string, name string) bool {
	return getenv(name) != "" || getenv(name+"_FILE") != ""
}

// writable finds out early, since GitHub gives the credentials only once.
func (path envFile) writable() error {
	file, err := os.OpenFile(string(path), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = os.CreateTemp(filepath.Dir(string(path)), ".approvebot-"); err == nil {
			defer os.Remove(file.Name())
		}
	}
	if err != nil {
		return reason.SetupFailed.Refuse("cannot write %s: %v; run set-up in a folder of your own", path, errors.Unwrap(err))
	}
	return file.Close()
}

// add appends to whatever settings the file has. A failed write leaves them as they were.
func (path envFile) add(text string) error {
	if _, err := path.vacant(); err != nil {
		return err
	}
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if err := file.Chmod(0o600); err != nil {
		return err
	}
	if before.Size() > 0 {
		text = "\n" + text
	}
	if _, err = file.WriteString(text); err == nil {
		err = file.Sync()
	}
	if err != nil {
		_ = file.Truncate(before.Size())
	}
	return err
}

// rescue keeps credentials that could not be saved, since a terminal that closes takes what was printed with it.
// It returns the file's name, or "".
func rescue(text string) string {
	file, err := os.CreateTemp("", "approvebot-credentials-*.env")
	if err != nil {
		return ""
	}
	if _, err := file.WriteString(text); cmp.Or(err, file.Close()) != nil {
		_ = os.Remove(file.Name())
		return ""
	}
	return file.Name()
}

// The escapes are those that the server and Docker Compose both read.
var (
	escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`, "\r", `\r`)
	special = "\\\"'$#\r\n\t "
)

// envText is the App's credentials and the starter configuration. A level or token that is already set stays.
func envText(p *plan, app github.Credentials, getenv func(string) string) string {
	var text strings.Builder
	set := func(name, value string) {
		if strings.ContainsAny(value, special) {
			value = `"` + escaper.Replace(value) + `"`
		}
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	text.WriteString("# The GitHub App's credentials. Keep this file private, and out of version control.\n")
	set(varGitHubURL, p.GitHubURL)
	set(varPublicURL, p.PublicURL)
	set(varAppID, strconv.FormatInt(app.ID, 10))
	set(varPrivateKey, app.PEM)
	if app.WebhookSecret == "" {
		text.WriteString("# GitHub made no webhook secret. Enter this one on the App's settings page.\n")
	}
	set(varWebhookSecret, cmp.Or(app.WebhookSecret, rand.Text()))
	set(varClientID, app.ClientID)
	set(varClientSecret, app.ClientSecret)
	if !isSet(getenv, varLevel) {
		text.WriteString("\n# 0-2: a person decides everything. 3-5: a rule may approve, through a green scan. 6: no scan first.\n")
		set(varLevel, "3")
	}
	if !isSet(getenv, varOwnerToken) {
		text.WriteString("\n# Opens the inbox and the API, with every role.\n")
		set(varOwnerToken, rand.Text()+rand.Text())
	}
	return text.String()
}
