package config

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/approvebot/approvebot/internal/policy"
)

const (
	maxLevel      = 6
	shortestToken = 16
	// HookPath is where the server takes webhooks.
	HookPath = "/api/github/hook"
)

// Settings is the server's whole configuration.
type Settings struct {
	Listen string
	// RESTURL ends in a slash. The other addresses do not.
	GitHubURL, RESTURL, GraphQLURL string
	AppID                          int64
	// PrivateKey is an RSA key in clean PEM form.
	PrivateKey                           []byte
	WebhookSecret, PreviousWebhookSecret string
	Database                             string
	Level                                int
	OwnerToken                           string
	PublicURL, ClientID, ClientSecret    string
	WritesPerMinute, ContentPerHour      int
	SweepInterval, Retention             time.Duration
	// OSVURL and DepsDevURL have no slash at their end, and may have a path.
	OSVURL, DepsDevURL string
	AdvisoryInterval   time.Duration
	// Server is never nil after Load.
	Server *Server
	// Warnings are for the log. They do not stop the start.
	Warnings []string
}

// Load reads the settings. Its error is one line that names the first bad setting, and never holds a secret.
func Load(getenv func(string) string) (Settings, error) {
	r := &reader{getenv: getenv}
	var s Settings
	r.credentials(&s)
	s.Listen = r.address(listen)
	s.GitHubURL, s.RESTURL, s.GraphQLURL = endpoints(r.webURL(githubURL))
	s.PreviousWebhookSecret = r.signingSecret(previousSecret)
	s.Database = r.database()
	s.Level = r.level()
	s.OwnerToken = strings.TrimSpace(r.text(ownerToken))
	if s.OwnerToken != "" && len(s.OwnerToken) < shortestToken {
		r.warn("%s is under %d characters and can be guessed; use a long random one", ownerToken.Name, shortestToken)
	}
	s.PublicURL = strings.TrimSuffix(r.webURL(publicURL).String(), HookPath)
	s.ClientID, s.ClientSecret = r.text(clientID), strings.TrimSpace(r.text(clientSecret))
	if (s.ClientID == "") != (s.ClientSecret == "") {
		r.fail("%s and %s go together; set both for sign-in with GitHub, or neither", clientID.Name, clientSecret.Name)
	}
	s.WritesPerMinute, s.ContentPerHour = r.count(writesPerMinute), r.count(contentPerHour)
	s.SweepInterval, s.Retention = r.duration(sweepInterval), r.duration(retention)
	s.OSVURL, s.DepsDevURL = r.webURL(osvURL).String(), r.webURL(depsDevURL).String()
	s.AdvisoryInterval = r.duration(advisoryInterval)
	s.Server = r.server()
	s.Warnings = r.warnings
	if r.err != nil {
		return Settings{}, r.err
	}
	return s, nil
}

// Database reads only the database's path or URL, for commands that need no credentials.
func Database(getenv func(string) string) (string, error) {
	r := &reader{getenv: getenv}
	location := r.database()
	return location, r.err
}

// Limits reads only Level and Server, for commands that decide without credentials.
// hasLevel tells a level of 0 from one that is not set.
func Limits(getenv func(string) string) (s Settings, hasLevel bool, err error) {
	r := &reader{getenv: getenv}
	s.Level, s.Server = r.level(), r.server()
	return s, r.text(level) != "", r.err
}

// reader keeps the first error, so that Load reads as a list.
type reader struct {
	getenv   func(string) string
	err      error
	warnings []string
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *reader) text(v Variable) string {
	value := r.getenv(v.Name)
	if !v.Secret {
		// Left unread, APPROVEBOT_CONFIG_FILE would start a server without its floors.
		if value == "" && r.getenv(v.Name+fileSuffix) != "" {
			r.fail("%s is not read, since only a secret has that form; set %s", v.Name+fileSuffix, v.Name)
		}
		return cmp.Or(strings.TrimSpace(value), v.Default)
	}
	if path := r.getenv(v.Name + fileSuffix); path != "" {
		if value != "" {
			r.fail("%s and %s are both set; keep one", v.Name, v.Name+fileSuffix)
		}
		var err error
		if value, err = readSecret(path); err != nil {
			r.fail("%s: %w", v.Name+fileSuffix, err)
		}
	}
	if strings.TrimSpace(value) == "" {
		return v.Default
	}
	return strings.TrimRight(value, "\r\n")
}

var padded = regexp.MustCompile(`^["'“‘].*["'”’]$|^\s|\s$`)

// signingSecret keeps every character, since GitHub may have been given the same ones.
func (r *reader) signingSecret(v Variable) string {
	secret := r.text(v)
	if padded.MatchString(secret) {
		r.warn("%s has quotes or spaces around it, which count as part of it; remove them unless GitHub has them too", v.Name)
	}
	return secret
}

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// notAPath would become an SQLite file of that name, or put a password in an error.
	notAPath = regexp.MustCompile(`(?i)^["'“‘]|://|^(sqlite3?|file|postgres(ql)?):|\b(host|dbname|password)\s*=`)
)

func (r *reader) database() string {
	location := strings.TrimSpace(r.text(database))
	switch {
	case postgresURL.MatchString(location):
	case notAPath.MatchString(location):
		r.fail("%s is neither a path nor a postgres:// URL; write it like approvebot.db or postgres://user:password@host/name, with no quotes in the value", database.Name)
	case unexpanded(location):
		r.fail("%s is not a path as it stands; %s", database.Name, writeItOut)
	}
	return location
}

func (r *reader) credentials(s *Settings) {
	id, key := r.text(appID), r.text(privateKey)
	s.WebhookSecret = r.signingSecret(webhookSecret)
	var err error
	switch {
	case id == "" && key == "" && s.WebhookSecret == "":
		r.fail("%s, %s and %s are not set; run `approvebot setup` to register the App, or set them", appID.Name, privateKey.Name, webhookSecret.Name)
	case id == "":
		r.fail("%s is not set; copy the App ID from the App's settings page on GitHub", appID.Name)
	case key == "":
		r.fail("%s is not set; set it, or %s, to a private key from the App's settings page", privateKey.Name, privateKey.Name+fileSuffix)
	case s.WebhookSecret == "":
		r.fail("%s is not set; set it, or %s, to the App's webhook secret", webhookSecret.Name, webhookSecret.Name+fileSuffix)
	}
	if s.AppID, err = strconv.ParseInt(id, 10, 64); err != nil || s.AppID <= 0 {
		r.fail("%s is not a positive number; copy the App ID, not the client ID, from the App's settings page", appID.Name)
	}
	if len(pemBody.FindAllString(key, 2)) > 1 {
		r.fail("%s holds more than one key; keep only the newest", privateKey.Name)
	}
	if s.PrivateKey, err = cleanKey(key); err != nil {
		r.fail("%s is not an RSA private key; give the whole text of the .pem file from GitHub, or its path in %s", privateKey.Name, privateKey.Name+fileSuffix)
	}
}

var (
	pemBody    = regexp.MustCompile(`(?s)-----BEGIN (?:RSA )?PRIVATE KEY-----(.*?)-----END`)
	lineBreaks = regexp.MustCompile(`\\[nr]|\s`)
)

// cleanKey reads a PEM key whose line breaks may have been escaped or lost in pasting.
func cleanKey(pasted string) ([]byte, error) {
	body := pemBody.FindStringSubmatch(pasted)
	if body == nil {
		return nil, errors.New("no PEM block")
	}
	der, err := base64.StdEncoding.DecodeString(lineBreaks.ReplaceAllString(body[1], ""))
	if err != nil {
		return nil, err
	}
	const blockType = "RSA PRIVATE KEY"
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: x509.MarshalPKCS1PrivateKey(key)}), nil
}

func (r *reader) address(v Variable) string {
	address := r.text(v)
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		r.fail("%s is %q, not an address; write it like 127.0.0.1:8080 or :8080", v.Name, address)
	}
	return address
}

// webURL returns an empty URL for a variable that is unset or bad.
func (r *reader) webURL(v Variable) *url.URL {
	text := r.text(v)
	if text == "" {
		return &url.URL{}
	}
	u, ok := parseWebURL(strings.TrimRight(text, "/"))
	if !ok || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		r.fail("%s is not a plain web address; write it like https://host.example", v.Name)
		return &url.URL{}
	}
	u.Host = strings.ToLower(u.Host)
	return u
}

func parseWebURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// endpoints also takes the API's own address, which people often give instead.
func endpoints(u *url.URL) (web, rest, graphQL string) {
	host := strings.TrimPrefix(strings.TrimPrefix(u.Hostname(), "api."), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://" + host, "https://api." + host + "/", "https://api." + host + "/graphql"
	}
	web = strings.TrimSuffix(u.String(), "/api/v3")
	return web, web + "/api/v3/", web + "/api/graphql"
}

func (r *reader) level() int {
	const effect = "so the level is 0 and a person decides every request"
	text := r.text(level)
	n, err := strconv.Atoi(text)
	switch {
	case text == "":
		r.warn("%s is not set, %s", level.Name, effect)
	case err != nil || n < 0:
		r.warn("%s is %q, not a number from 0 to %d, %s", level.Name, text, maxLevel, effect)
	case n > maxLevel:
		r.warn("%s is %d, which counts as the highest level; give a number from 0 to %d", level.Name, n, maxLevel)
		return maxLevel
	default:
		return n
	}
	return 0
}

func (r *reader) count(v Variable) int {
	n, err := strconv.Atoi(r.text(v))
	if err != nil || n < 0 {
		r.fail("%s is %q; give a whole number, or 0 for no limit", v.Name, r.text(v))
	}
	return n
}

func (r *reader) duration(v Variable) time.Duration {
	d, err := policy.ParseDuration(r.text(v))
	if err != nil || d == 0 {
		r.fail("%s is %q; give a time above zero, such as %s", v.Name, r.text(v), v.Default)
	}
	return d.Std()
}

func (r *reader) server() *Server {
	path := r.text(serverFile)
	var text string
	var err error
	if path != "" {
		text, err = readText(path)
	}
	if err != nil {
		r.fail("%s: cannot read %s: %w", serverFile.Name, path, err)
	}
	server, err := ParseServer([]byte(text))
	if err != nil {
		r.fail("%s: %s, %w", serverFile.Name, path, err)
	}
	return server
}

// Link is the address of a page of the web inbox. It is empty without a public address.
func (s Settings) Link(path string) string {
	if s.PublicURL == "" {
		return ""
	}
	return s.PublicURL + path
}
