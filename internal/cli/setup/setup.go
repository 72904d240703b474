// Package setup owns registering the App: GitHub's manifest flow in a browser,
// and saving the credentials that it gives.
package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// patience is as long as GitHub allows for the flow.
const patience = time.Hour

// Options configures Run.
type Options struct {
	// Answers fill the form. With a public address, the form is skipped.
	Answers
	// Port is on loopback. Zero picks a free one.
	Port uint16
	Out  io.Writer
	// Open, if set, is given the address of the set-up page.
	Open func(address string)
}

// Run serves the set-up page until the credentials are saved, ctx ends or an hour has passed.
func Run(ctx context.Context, o Options) error {
	file := findEnvFile()
	getenv, err := file.vacant()
	if err != nil {
		return err
	}
	if err := file.writable(); err != nil {
		return err
	}
	o.GitHubURL, o.PublicURL = cmp.Or(o.GitHubURL, getenv(varGitHubURL)), cmp.Or(o.PublicURL, getenv(varPublicURL))
	if _, err := newPlan(o.Answers); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", o.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	f := &flow{
		origin: "http://" + listener.Addr().String(), token: rand.Text(), given: o.Answers,
		file: file, getenv: getenv, plans: map[string]*plan{}, done: make(chan struct{}),
	}
	server := &http.Server{Handler: f.routes(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()

	address := f.origin + "/?token=" + f.token
	fmt.Fprintf(o.Out, "Open this address to register the App. It works for this one set-up:\n\n  %s\n\n", address)
	if o.Open != nil {
		o.Open(address)
	}
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	// Browsers hold spare connections open, which a shutdown would wait seconds for.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 300*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(closing)
	_ = server.Close()
	return f.conclude(o.Out)
}

// conclude waits for an exchange with GitHub that is under way, and says how set-up ended.
func (f *flow) conclude(out io.Writer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.over = true
	app := f.registered
	switch {
	case app == nil && f.offered != nil:
		return reason.SetupFailed.Refuse("set-up ended before GitHub gave credentials; if you had confirmed on GitHub, the App %q is left there, "+
			"so delete it at %s before you run `approvebot setup` again", f.offered.Name, f.offered.appsURL())
	case app == nil:
		return reason.SetupFailed.Refuse("set-up ended before GitHub gave credentials; run `approvebot setup` again")
	case !app.saved:
		fmt.Fprintf(out, "%s\nInstall the App at %s\n", app.env, text.Plain(app.installURL))
		if app.rescue != "" {
			fmt.Fprintf(out, "A copy of these settings is in %s. Delete it once you have saved them.\n", app.rescue)
		}
		return reason.SetupFailed.Refuse("the App is registered, but %s could not be written; save the settings above yourself, since GitHub gives them only once", f.file)
	}
	saved := "the App's credentials and a new owner token"
	if isSet(f.getenv, varOwnerToken) {
		saved = "the App's credentials"
	}
	fmt.Fprintf(out, `Saved %s in %s. Next:

  1. Choose repositories at %s
  2. Start the server here: approvebot serve
  3. In a clone of a repository, write the starter policy, and commit it: approvebot policy init
  4. Back here, check it all: approvebot doctor
`, saved, f.file, text.Plain(app.installURL))
	if app.note != "" {
		fmt.Fprintf(out, "\n%s\n", app.note)
	}
	return nil
}
