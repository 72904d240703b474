package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

// testing/synctest takes no benchmark, so the figures on its clock come from tests.
var hours = flag.Bool("hours", false, "run the tests that take hours on a simulated clock, and minutes on a real one")

// day is the simulator and the whole server in one process, on a simulated
// clock. The server has its default budgets. Computing takes no time there, and
// each API request takes roundTrip.
type day struct {
	*testing.T
	github   *fixtures.GitHub
	settings config.Settings
	// people are the goroutines of those who work on GitHub.
	people sync.WaitGroup
	ctx    context.Context
}

const roundTrip = 250 * time.Millisecond

// simulate runs a story once the server has made its first sweep over what setUp made.
func simulate(t *testing.T, limits fixtures.Limits, setUp, story func(*day)) {
	if !*hours {
		t.Skip("runs with -hours")
	}
	synctest.Test(t, func(t *testing.T) {
		wires := network{}
		transport := &http.Transport{DialContext: wires.dial}
		defer transport.CloseIdleConnections()
		// The server's GitHub client starts from a copy of the default transport.
		defer func(real http.RoundTripper) { http.DefaultTransport = real }(http.DefaultTransport)
		http.DefaultTransport = transport

		ctx, stop := context.WithCancel(t.Context())
		d := &day{T: t, ctx: ctx, github: fixtures.New(fixtures.Options{Listener: wires.listen(), Transport: transport, Limits: &limits, Fatalf: t.Fatalf})}
		defer d.github.Close()
		d.github.Observe(func(x fixtures.Exchange) {
			// A token is fetched under a mutex, and the clock stands still while anyone waits for one.
			if x.Route != fixtures.RouteToken {
				time.Sleep(roundTrip)
			}
		})
		setUp(d)

		listener := wires.listen()
		running := d.open()
		stopped := make(chan error)
		go func() { stopped <- running.Serve(ctx, listener) }()
		defer func() {
			stop()
			d.people.Wait()
			d.must(<-stopped)
			time.Sleep(time.Minute) // for answers that are still on their way
		}()
		d.github.SetWebhooks(fixtures.Webhooks{Senders: 8})
		d.github.SetWebhookURL(fmt.Sprintf("http://%s/api/github/hook", listener.Addr()))
		time.Sleep(5 * time.Minute)
		story(d)
		for _, request := range d.github.Requests() {
			if request.Limited {
				t.Fatalf("GitHub refused %s for a rate limit", request.Path)
			}
		}
	})
}

func (d *day) open() *server.Server {
	env := process.Minimal(d, d.github, filepath.Join(d.TempDir(), "approvebot.db"))
	env["APPROVEBOT_ACMM_LEVEL"] = "3"
	var err error
	d.settings, err = config.Load(func(name string) string { return env[name] })
	d.must(err)
	running, err := server.Open(d.ctx, d.settings, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	d.must(err)
	return running
}

func (d *day) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// sleep returns false once the story is over.
func (d *day) sleep(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-d.ctx.Done():
		return false
	}
}

// every lets someone take a step again and again.
func (d *day) every(interval time.Duration, step func()) {
	d.people.Go(func() {
		for d.sleep(interval) {
			step()
		}
	})
}

func (d *day) runCI(commit fixtures.Commit, takes time.Duration) {
	commit.StartCI()
	d.people.Go(func() {
		if d.sleep(takes) {
			commit.PassCI()
		}
	})
}

// awaitMerges gives up after a simulated day.
func (d *day) awaitMerges(prs []*fixtures.PR) {
	d.Helper()
	for began := time.Now(); len(prs) > 0; {
		if prs[0].Merged() {
			prs = prs[1:]
		} else if time.Sleep(time.Minute); time.Since(began) > 24*time.Hour {
			d.Fatalf("%s has not merged after a day. Its check says: %s", prs[0].URL(), prs[0].Check().Summary)
		}
	}
}

// target logs a figure, and fails the test if it misses its target.
func (d *day) target(name string, figure any, met bool) {
	d.Helper()
	if d.Logf("%-56s %v", name, figure); !met {
		d.Errorf("%s misses its target", name)
	}
}

// network joins listeners and dialers in memory. The simulated clock cannot move while a goroutine waits on a socket.
type network map[string]*listener

type listener struct {
	address net.Addr
	calls   chan net.Conn
	ctx     context.Context
	close   context.CancelFunc
}

func (n network) listen() net.Listener {
	l := &listener{address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: len(n) + 1}, calls: make(chan net.Conn)}
	l.ctx, l.close = context.WithCancel(context.Background())
	n[l.address.String()] = l
	return l
}

func (n network) dial(_ context.Context, _, address string) (net.Conn, error) {
	l := n[address]
	if l == nil {
		return nil, fmt.Errorf("nothing listens on %s", address)
	}
	near, far := net.Pipe()
	select {
	case l.calls <- far:
		return near, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.calls:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { l.close(); return nil }
func (l *listener) Addr() net.Addr { return l.address }
