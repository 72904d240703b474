package webhook_test

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // GitHub's older signature, which must be refused.
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
	"github.com/approvebot/approvebot/webhook"
)

const (
	secret   = "the-current-secret"
	previous = "the-previous-secret"
	limit    = 25 << 20

	about  = `"installation": {"id": 5}, "repository": {"id": 7, "full_name": "acme/shop"}, "sender": {"login": "maintainer"}`
	opened = `{"action": "opened", "pull_request": {"number": 1, "title": "a+b & 100% ü"}, ` + about + `}`
)

var shop = stored.Repo{ID: 7, Installation: 5, Name: "acme/shop"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// intake has no worker, so whatever a delivery causes stays in the database.
type intake struct {
	*testing.T
	*httptest.Server
	db      *store.DB
	closeDB func()
}

func start(t *testing.T, secrets ...string) intake {
	t.Helper()
	t.Parallel()
	return startAlone(t, secrets...)
}

func startAlone(t *testing.T, secrets ...string) intake {
	t.Helper()
	db, err := store.Open(t.Context(), dbtest.Location(t))
	must(t, err)
	closeDB := sync.OnceFunc(func() { must(t, db.Close()) })
	t.Cleanup(closeDB)
	server := httptest.NewServer(webhook.Handler(webhook.Config{Secrets: secrets, AppID: 1, DB: db}))
	t.Cleanup(server.Close)
	return intake{t, server, db, closeDB}
}

// signed is a delivery as GitHub sends it. Headers, as pairs of name and value, replace the usual ones.
func (in intake) signed(event, body string, headers ...string) *http.Request {
	request, err := http.NewRequest(http.MethodPost, in.URL, strings.NewReader(body))
	must(in.T, err)
	headers = append([]string{
		"Content-Type", "application/json", "X-GitHub-Event", event, "X-GitHub-Delivery", rand.Text(), "X-Hub-Signature-256", fixtures.Sign(secret, []byte(body)),
	}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Del(headers[i]); headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	return request
}

// answers checks the class of the status, such as 4 for 4xx.
func (in intake) answers(what string, request *http.Request, class int) string {
	in.Helper()
	response, err := in.Client().Do(request)
	if err != nil {
		in.Errorf("%s: %v", what, err)
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode/100 != class {
		in.Errorf("%s: got %d %s, want %dxx", what, response.StatusCode, body, class)
	}
	return strings.TrimSpace(string(body))
}

func (in intake) woken() bool {
	task, err := store.FindTask(in.db.Reader(in.Context()), shop.PullTask(1).Key)
	must(in.T, err)
	return task != nil
}

func (in intake) untouched() {
	in.Helper()
	q := in.db.Reader(in.Context())
	repos, err := state.Repos(q)
	must(in.T, err)
	backlog, err := store.ReadBacklog(q)
	if must(in.T, err); len(repos) > 0 || backlog.Due > 0 {
		in.Fatalf("it had an effect: %d repositories, %d tasks", len(repos), backlog.Due)
	}
}

func (in intake) exec(statement string) {
	in.Helper()
	must(in.T, in.db.Write(in.Context(), func(tx *store.Tx) error { return tx.Exec(statement) }))
}

func TestABadSignatureIsRefusedWithoutEffect(t *testing.T) {
	in := start(t, secret, "")
	old := hmac.New(sha1.New, []byte(secret))
	old.Write([]byte(opened))
	sha1Signature, right := fmt.Sprintf("sha1=%x", old.Sum(nil)), fixtures.Sign(secret, []byte(opened))
	for name, signature := range map[string]string{
		"none": "", "another secret": fixtures.Sign(previous, []byte(opened)), "the empty secret": fixtures.Sign("", []byte(opened)),
		"another body": fixtures.Sign(secret, []byte(opened+" ")), "cut short": right[:len(right)-2], "no digest": "sha256=",
		"not hex": "sha256=zz", "no prefix": strings.TrimPrefix(right, "sha256="), "SHA-1 in its place": sha1Signature,
	} {
		request := in.signed("pull_request", opened, "X-Hub-Signature-256", signature, "X-Hub-Signature", sha1Signature, "X-GitHub-Delivery", "one")
		if answer := in.answers(name, request, 4); !strings.HasSuffix(answer, "reason=bad_signature") {
			t.Errorf("%s: the answer is %q", name, answer)
		}
	}
	in.untouched()
	if in.answers("the real one", in.signed("pull_request", opened, "X-GitHub-Delivery", "one"), 2); !in.woken() {
		t.Error("a refused delivery used up the id of the real one")
	}
}

func TestObserveAndLogAreOptional(t *testing.T) {
	in := start(t, secret)
	in.answers("recorded", in.signed("pull_request", opened), 2)
	in.answers("refused", in.signed("pull_request", opened, "X-Hub-Signature-256", ""), 4)
	in.closeDB()
	in.answers("failed, which is logged", in.signed("pull_request", opened), 5)
}

func TestWithoutASecretNothingIsAccepted(t *testing.T) {
	in := start(t, "", "")
	for _, signature := range []string{"", fixtures.Sign("", []byte(opened))} {
		in.answers(signature, in.signed("pull_request", opened, "X-Hub-Signature-256", signature), 4)
	}
	in.untouched()
}

func TestEachFormOfADeliveryIsRecordedBeforeItsAnswer(t *testing.T) {
	form := url.Values{"payload": {opened}}.Encode()
	for name, c := range map[string]struct {
		body    string
		headers []string
	}{
		"JSON":                  {opened, nil},
		"JSON with a charset":   {opened, []string{"Content-Type", "application/json; charset=utf-8"}},
		"a form":                {form, []string{"Content-Type", "application/x-www-form-urlencoded"}},
		"a form with a charset": {form, []string{"Content-Type", "application/x-www-form-urlencoded; charset=UTF-8"}},
		"the previous secret":   {opened, []string{"X-Hub-Signature-256", fixtures.Sign(previous, []byte(opened))}},
		"no delivery id":        {opened, []string{"X-GitHub-Delivery", ""}},
		"a title not in UTF-8":  {strings.Replace(opened, "ü", "\xfc", 1), nil},
		"exactly 25 MB":         {opened + strings.Repeat(" ", limit-len(opened)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t, secret, previous)
			if in.answers(name, in.signed("pull_request", c.body, c.headers...), 2); !in.woken() {
				t.Error("it was acknowledged, and no work was recorded")
			}
		})
	}
}

// spaces is a long body that counts what is read of it.
type spaces struct{ size, read int }

func (s *spaces) Read(p []byte) (int, error) {
	n := copy(p, bytes.Repeat([]byte{' '}, min(len(p), s.size-s.read)))
	if s.read += n; n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func TestABodyOver25MBIsRefusedWithoutBeingReadWhole(t *testing.T) {
	in := startAlone(t, secret)
	for name, c := range map[string]struct{ declared, mayRead int }{"with Content-Length": {4 * limit, 0}, "without": {-1, limit + 1}} {
		body, request, answer := &spaces{size: 4 * limit}, in.signed("pull_request", opened), httptest.NewRecorder()
		request.Body, request.ContentLength = io.NopCloser(body), int64(c.declared)
		if in.Config.Handler.ServeHTTP(answer, request); answer.Code != http.StatusRequestEntityTooLarge || body.read > c.mayRead {
			t.Errorf("%s: got %d after reading %d bytes", name, answer.Code, body.read)
		}
	}
	oneOver := in.signed("pull_request", opened+strings.Repeat(" ", limit+1-len(opened)))
	oneOver.ContentLength = -1
	in.answers("one byte over, signed and in chunks", oneOver, 4)
	in.untouched()
}

func TestStalledSendersAreCutOffAndRealDeliveriesPass(t *testing.T) {
	// Not parallel: it fills the memory that every handler in the process shares.
	in := startAlone(t, secret)
	answers := make(chan string, 3)
	for range cap(answers) {
		conn, err := net.Dial("tcp", in.Listener.Addr().String())
		must(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: bot\r\nX-Hub-Signature-256: sha256=%064d\r\nContent-Length: %d\r\n\r\n%s", 0, limit, strings.Repeat(" ", limit-1))
		go func() {
			line, _ := bufio.NewReader(conn).ReadString('\n')
			answers <- line
		}()
	}
	if answer := <-answers; !strings.Contains(answer, "408") {
		t.Errorf("a stalled sender got %q", answer)
	}
	for _, chunked := range []bool{false, true} {
		request := in.signed("pull_request", opened+strings.Repeat(" ", 3<<20))
		if chunked {
			request.ContentLength = -1
		}
		in.answers("a large delivery", request, 2)
	}
}

func TestARepeatedClickCountsOnce(t *testing.T) {
	in := start(t, secret)
	const click = `{"action": "requested_action", "requested_action": {"identifier": "t:1"}, "check_run": {"head_sha": "abc", "app": {"id": 1}}, ` + about + `}`
	repeat := func(wantSignals int) {
		t.Helper()
		var senders sync.WaitGroup
		for range 20 {
			request := in.signed("check_run", click, "X-GitHub-Delivery", "one")
			senders.Go(func() { in.answers("a repeat", request, 2) })
		}
		senders.Wait()
		facts, err := state.LoadFacts(in.db.Reader(t.Context()), shop, 1, "", time.Now())
		signals := facts.Signals
		if must(t, err); len(signals) != wantSignals || in.woken() != (wantSignals > 0) {
			t.Fatalf("%d clicks wait, want %d; woken is %t", len(signals), wantSignals, in.woken())
		}
	}
	repeat(1)
	// As once a worker has dealt with it.
	in.exec("DELETE FROM signals")
	in.exec("DELETE FROM tasks")
	repeat(0)
}

func TestWhatIsNotAnEventIsRefusedWithoutEffect(t *testing.T) {
	in := start(t, secret)
	for name, request := range map[string]*http.Request{
		"empty":                  in.signed("pull_request", ""),
		"cut short":              in.signed("pull_request", opened[:len(opened)-1]),
		"with more after it":     in.signed("pull_request", opened+"}"),
		"an array":               in.signed("pull_request", "[]"),
		"a number as text":       in.signed("pull_request", strings.Replace(opened, `"number": 1`, `"number": "one"`, 1)),
		"nested without end":     in.signed("pull_request", strings.Repeat(`{"a":`, 100_000)),
		"a form with no payload": in.signed("pull_request", "a=b", "Content-Type", "application/x-www-form-urlencoded"),
		"no event":               in.signed("", opened),
	} {
		if answer := in.answers(name, request, 4); !strings.HasSuffix(answer, "reason=invalid_request") {
			t.Errorf("%s: the answer is %q", name, answer)
		}
	}
	for event, body := range map[string]string{"ping": `{"zen": "Keep it simple."}`, "an_event_of_next_year": opened, "pull_request": "{}", "status": "null"} {
		in.answers(event, in.signed(event, body), 2)
	}
	in.untouched()
}

func TestAStoreThatIsDownAcknowledgesNothing(t *testing.T) {
	in := start(t, secret)
	in.exec("ALTER TABLE tasks RENAME TO damaged")
	in.answers("with the last write failing", in.signed("pull_request", opened, "X-GitHub-Delivery", "one"), 5)
	in.exec("ALTER TABLE damaged RENAME TO tasks")
	in.untouched()
	if in.answers("sent again", in.signed("pull_request", opened, "X-GitHub-Delivery", "one"), 2); !in.woken() {
		t.Error("the failed delivery was taken for a repeat")
	}
	in.closeDB()
	in.answers("with the store closed", in.signed("pull_request", opened), 5)
}

func TestEveryExamplePayloadOfGitHubIsAccepted(t *testing.T) {
	const dir = "../../shared/data/webhooks"
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		t.Skip("the optional payloads in ../shared/data/webhooks are absent")
	}
	paths, err := filepath.Glob(dir + "/*/*.json")
	if must(t, err); len(paths) == 0 {
		t.Fatal("there are no payloads")
	}
	in := start(t, secret)
	for _, path := range paths {
		event := filepath.Base(filepath.Dir(path))
		body, err := os.ReadFile(path)
		must(t, err)
		in.answers(path, in.signed(event, string(body)), 2)

		var fields map[string]json.RawMessage
		if must(t, json.Unmarshal(body, &fields)); fields["installation"] == nil {
			fields["installation"] = json.RawMessage(`{"id": 5}`)
		}
		body, err = json.Marshal(fields)
		must(t, err)
		if answer := in.answers(path+" with an installation", in.signed(event, string(body)), 2); answer != "recorded" && event != "ping" {
			t.Errorf("%s with an installation is %s", path, answer)
		}
	}
}
