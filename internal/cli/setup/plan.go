package setup

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
)

const (
	longestName  = 34
	callbackPath = "/login/callback"
)

// Answers say what to register, and where. All may be empty.
type Answers struct {
	GitHubURL, Organization, PublicURL, Name string
}

// plan is a set of answers that was checked.
type plan struct {
	Answers
	restURL  string
	manifest Manifest
}

var accountName = regexp.MustCompile(`^[\w-]{0,100}$`)

func newPlan(a Answers) (*plan, error) {
	settings, err := rehearse(a)
	if err != nil {
		// The answers mostly come from flags or the form, where no variable is named.
		return nil, errors.New(strings.NewReplacer(varPublicURL, "the public address", varGitHubURL, "GitHub's address").Replace(err.Error()))
	}
	a.GitHubURL, a.PublicURL = settings.GitHubURL, settings.PublicURL
	if err := cmp.Or(checkAddress("GitHub's address", a.GitHubURL), checkAddress("the public address", a.PublicURL)); err != nil {
		return nil, err
	}
	a.Organization = strings.Trim(strings.TrimPrefix(strings.TrimSpace(a.Organization), a.GitHubURL), "@/")
	if !accountName.MatchString(a.Organization) {
		return nil, fmt.Errorf("%q is not an organisation's login; give the name that is in its address on GitHub", a.Organization)
	}
	if hosted := !strings.HasPrefix(settings.RESTURL, a.GitHubURL+"/"); hosted && private(a.PublicURL) {
		return nil, errors.New("GitHub cannot send webhooks to a local address; give a tunnel's address, or leave the public address empty")
	}
	m, err := ReadManifest()
	if err != nil {
		return nil, err
	}
	// A name must be unique on the whole of GitHub.
	suggested := m.Name + "-" + strings.ToLower(cmp.Or(a.Organization, rand.Text()[:6]))
	a.Name = cmp.Or(strings.TrimSpace(a.Name), suggested[:min(len(suggested), longestName)])
	if utf8.RuneCountInString(a.Name) > longestName {
		return nil, fmt.Errorf("GitHub allows %d characters in an App's name; shorten it", longestName)
	}
	m.Name, m.URL = a.Name, cmp.Or(a.PublicURL, a.GitHubURL+"/"+a.Organization)
	m.Hook = hook{URL: github.NoHook}
	if a.PublicURL != "" {
		m.Hook = hook{URL: a.PublicURL + config.HookPath, Active: true}
		m.Callbacks = []string{a.PublicURL + callbackPath}
	}
	return &plan{Answers: a, restURL: settings.RESTURL, manifest: m}, nil
}

// checkAddress catches slips that still parse, and that GitHub would register as they are.
func checkAddress(what, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16)
	switch {
	case strings.HasSuffix(u.Host, ":") || strings.Contains(u.Path, "//"):
		return fmt.Errorf("%s has its scheme twice, or a stray colon or slash; write it like https://host.example", what)
	case err != nil || port == 0:
		return fmt.Errorf("%s has the port %s; give one from 1 to 65535", what, u.Port())
	case strings.HasSuffix(u.Path, callbackPath):
		return fmt.Errorf("%s ends in %s, which set-up adds by itself; leave that off", what, callbackPath)
	}
	return nil
}

// appsURL is where GitHub lists the account's Apps.
func (p *plan) appsURL() string {
	account := p.GitHubURL
	if p.Organization != "" {
		account += "/organizations/" + p.Organization
	}
	return account + "/settings/apps"
}

func private(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && (!ip.IsGlobalUnicast() || ip.IsPrivate())
}

// rehearse reads the answers as the server will, with stand-ins for the
// credentials, so that no App is registered for a server that would not start.
func rehearse(a Answers) (config.Settings, error) {
	key, err := standInKey()
	if err != nil {
		return config.Settings{}, err
	}
	values := map[string]string{
		varGitHubURL: a.GitHubURL, varPublicURL: a.PublicURL, varAppID: "1", varWebhookSecret: "stand-in",
		varPrivateKey: string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
	return config.Load(func(name string) string { return values[name] })
}

var standInKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })
