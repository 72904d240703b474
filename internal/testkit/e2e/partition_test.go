package e2e

import (
	"cmp"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
)

// cable carries one process's connections to PostgreSQL.
type cable struct{ broken sync.RWMutex }

// cut holds back every byte and closes nothing, so that neither end is told.
func (c *cable) cut(t *testing.T) (mend func()) {
	c.broken.Lock()
	mend = sync.OnceFunc(c.broken.Unlock)
	t.Cleanup(mend)
	return mend
}

func (c *cable) carry(to, from net.Conn) {
	defer to.Close()
	for chunk := make([]byte, 32<<10); ; {
		n, err := from.Read(chunk)
		c.broken.RLock()
		_, failed := to.Write(chunk[:n])
		c.broken.RUnlock()
		if err != nil || failed != nil {
			return
		}
	}
}

// lay returns another URL of the same database.
func (c *cable) lay(t *testing.T, location string) string {
	database, err := url.Parse(location)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := net.JoinHostPort(database.Hostname(), cmp.Or(database.Port(), "5432"))
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			go c.carry(far, near)
			go c.carry(near, far)
		}
	}()
	database.Host = listener.Addr().String()
	return database.String()
}

func TestACutOffProcessStepsAsideAndReturnsOnReplicas(t *testing.T) {
	onlyIfSlow(t)
	github, location := simulator(t), dbtest.Postgres(t)
	var line cable
	// It starts alone, so the merge that is under way is certainly its own.
	lonely := serve(t, github, line.lay(t, location))
	prs, release := midway(t, github)
	other := serve(t, github, location)

	mend := line.cut(t)
	release()
	expectMergedOnce(t, prs...)
	if lonely.Ready() {
		t.Error("it says that it is ready without a database")
	}
	mend()
	eventually(t, "the replica to be ready again", lonely.Ready)
	other.Terminate()

	github.SetWebhooks(fixtures.Webhooks{})
	github.SetWebhookURL(lonely.HookURL())
	later := prs[0].Repo().OpenBump(fixtures.Bump{Name: "later", From: "1.2.3", To: "1.2.4"})
	later.PassCI()
	prs = append(prs, later)
	expectMergedOnce(t, prs...)
	lonely.Terminate()
	expectRecordedOnce(t, location, len(prs))
}
