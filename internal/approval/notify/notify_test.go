package notify

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const secretPath = "/services/the-secret-part"

// rig is a handler with one target, "team", in front of a receiver.
type rig struct {
	*testing.T
	config   Config
	receiver *httptest.Server
	log      bytes.Buffer
}

func newRig(t *testing.T, kind string, receive http.HandlerFunc) *rig {
	db, err := store.Open(t.Context(), dbtest.Location(t))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, receiver: httptest.NewServer(receive)}
	t.Cleanup(func() { r.receiver.Close(); db.Close() })
	server := &config.Server{Targets: []config.Target{{Name: "team", Type: kind, URL: r.receiver.URL + secretPath, Secret: "shared"}}}
	r.config = Config{Settings: config.Settings{Server: server}, DB: db, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	return r
}

// attempt runs the task once, and returns the wait before the next attempt (0 for none) and the audit's actions.
func (r *rig) attempt(note hooks.Notification) (wait time.Duration, actions []string) {
	r.Helper()
	encoded, _ := json.Marshal(note)
	again, err := Handler(r.config)(r.Context(), store.Task{Payload: string(encoded)})
	if err != nil {
		r.Fatal(err)
	}
	if !again.At.IsZero() {
		wait = time.Until(again.At)
	}
	written := again.Why + r.log.String()
	if err := store.EachAudit(r.config.DB.Reader(r.Context()), store.AuditFilter{}, func(row store.AuditRow) error {
		actions, written = append(actions, row.Action), written+string(row.Data)
		return nil
	}); err != nil {
		r.Fatal(err)
	}
	if strings.Contains(written, secretPath) || strings.Contains(written, r.receiver.Listener.Addr().String()) {
		r.Errorf("the target's address leaked: %s", written)
	}
	return wait, actions
}

func aged(age time.Duration) hooks.Notification {
	return hooks.Notification{ID: "one", Hook: "tell", To: "team", At: time.Now().Add(-age), Event: hooks.Event{On: "merged", Reason: "merged", Text: "It is merged."}}
}

func TestWaitsGrowAndEndAfterADay(t *testing.T) {
	r := newRig(t, config.TargetWebhook, func(w http.ResponseWriter, r *http.Request) { http.Error(w, "no "+r.URL.Path, http.StatusNotFound) })
	for age, want := range map[time.Duration]time.Duration{8 * time.Minute: 8 * time.Minute, 23 * time.Hour: longestWait} {
		if wait, actions := r.attempt(aged(age)); wait.Round(time.Minute) != want || actions != nil {
			t.Errorf("at age %v: waits %v and audits %v, want %v and nothing", age, wait, actions, want)
		}
	}
	if wait, actions := r.attempt(aged(25 * time.Hour)); wait != 0 || !slices.Equal(actions, []string{"notify_failed"}) {
		t.Errorf("after a day: waits %v and audits %v", wait, actions)
	}
}

func TestRetryAfterLengthensTheWait(t *testing.T) {
	r := newRig(t, config.TargetSlack, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if wait, _ := r.attempt(aged(0)); wait.Round(time.Minute) != 5*time.Minute {
		t.Errorf("waits %v", wait)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	var calls atomic.Int32
	r := newRig(t, config.TargetWebhook, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
	})
	if wait, _ := r.attempt(aged(time.Minute)); wait <= 0 || calls.Load() != 1 || !strings.Contains(r.log.String(), "redirects are not followed") {
		t.Errorf("waits %v after %d calls; log: %s", wait, calls.Load(), &r.log)
	}
}

func TestABrokenConnectionKeepsTheAddressSecret(t *testing.T) {
	r := newRig(t, config.TargetSlack, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, actions := r.attempt(aged(25 * time.Hour)); len(actions) != 1 || !strings.Contains(r.log.String(), "the connection failed") {
		t.Errorf("audits %v; log: %s", actions, &r.log)
	}
}

func TestAnUnknownTargetIsAuditedAndLogged(t *testing.T) {
	r := newRig(t, config.TargetSlack, func(http.ResponseWriter, *http.Request) { t.Error("another target was called") })
	note := aged(0)
	note.To = "other"
	if wait, actions := r.attempt(note); wait != 0 || !slices.Equal(actions, []string{"unknown_target"}) || !strings.Contains(r.log.String(), "reason=unknown_target") {
		t.Errorf("waits %v and audits %v; log: %s", wait, actions, &r.log)
	}
}

func TestSlackShowsUsersTextAsText(t *testing.T) {
	bodies := make(chan []byte, 1)
	r := newRig(t, config.TargetSlack, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	})
	note := aged(0)
	note.Message, note.Event.Title = "<@U123> & co", "<!channel>\n<https://other.example|*look*>"
	note.Event.Target = stored.Target{Repo: "acme/shop", Number: 12}
	if _, actions := r.attempt(note); !slices.Equal(actions, []string{"notified"}) {
		t.Fatalf("audits %v", actions)
	}
	var got map[string]any
	if err := json.Unmarshal(<-bodies, &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"text":   "merged: acme/shop#12 &lt;!channel&gt; &lt;https://other.example|*look*&gt;\n&lt;@U123&gt; &amp; co\nIt is merged. reason=merged",
		"mrkdwn": false, "link_names": false, "unfurl_links": false, "unfurl_media": false,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestTheManualShowsThePayload(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/notifications.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```json\n")
	example, _, _ = strings.Cut(example, "\n```")
	var p payload
	if err := json.Unmarshal([]byte(example), &p); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.MarshalIndent(p, "", "  "); string(again) != example {
		t.Errorf("the manual's example differs from:\n%s", again)
	}
}

func TestASlackMessageAboutManyListsAFewAndMentionsNobody(t *testing.T) {
	item := hooks.Item{Target: "acme/shop#1", Title: "<!channel> " + strings.Repeat("long ", 100), URL: "https://github.example/1", Reason: "ci_failed", Stuck: true}
	got := slackText(payloadOf(hooks.Notification{Event: hooks.Event{On: EventDigest, Title: "0 waiting"}, Items: slices.Repeat([]hooks.Item{item}, 30), More: 5},
		[]string{"https://bot.example/", "https://bot.example/pulls"}))
	if !strings.HasPrefix(got, "digest: 0 waiting\n• acme/shop#1 &lt;!channel&gt; long") || strings.Count(got, "(stuck: ci_failed) https://github.example/1") != 10 ||
		!strings.HasSuffix(got, "\nand 25 more\nhttps://bot.example/\nhttps://bot.example/pulls") || len(got) > 4000 {
		t.Errorf("got %s", got)
	}
}
