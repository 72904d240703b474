// Package notify owns the delivery of hooks' notifications to the targets in
// the server's configuration. A target's URL is a secret, and never leaves it.
package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const (
	attemptTimeout = 10 * time.Second
	shortestWait   = time.Second
	longestWait    = 30 * time.Minute
	giveUpAfter    = 24 * time.Hour
	// drainLimit is how much of an answer is read so that its connection can be used again.
	drainLimit = 4 << 10
)

// Config is what sending needs.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	Log      *slog.Logger
}

type notifier struct {
	Config
	http *http.Client
}

// Handler runs stored.TaskNotify. Delivery is at least once.
func Handler(c Config) store.Handler {
	return notifier{c, &http.Client{
		Timeout: attemptTimeout,
		// Only the configured address may get the message.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}.handle
}

func (n notifier) handle(ctx context.Context, task store.Task) (store.Again, error) {
	if strings.HasPrefix(task.Key, batchPrefix) {
		return n.sendBatch(ctx, task.Key)
	}
	var note hooks.Notification
	if err := json.Unmarshal([]byte(task.Payload), &note); err != nil {
		return store.Again{}, n.end(ctx, note, reason.NotifyFailed, fmt.Sprintf("The notification in task %s cannot be read.", task.Key))
	}
	target, known := n.Settings.Server.Target(note.To)
	if !known {
		return store.Again{}, n.end(ctx, note, reason.UnknownTarget,
			fmt.Sprintf("Hook %q notified nobody: no target is named %q. Add it under targets in the server's configuration.", note.Hook, note.To))
	}
	if target.PerRelease && len(releasesOf(note.Event.Bump)) > 0 {
		return store.Again{}, n.gather(ctx, target, note, task.Payload)
	}
	failed := n.send(ctx, target, note)
	age := clock.Since(note.At)
	switch {
	case failed == nil:
		return store.Again{}, n.end(ctx, note, reason.Notified, fmt.Sprintf("Hook %q notified %s of %s.", note.Hook, target.Name, note.Event.On))
	case ctx.Err() != nil:
		return store.Again{}, ctx.Err()
	case age >= giveUpAfter:
		return store.Again{}, n.end(ctx, note, reason.NotifyFailed,
			fmt.Sprintf("Hook %q gave up notifying %s of %s after %.0f hours: %s. Check the target.", note.Hook, target.Name, note.Event.On, age.Hours(), failed.why))
	}
	// Waiting as long again as the notification is old doubles the wait, with no count to keep.
	wait := min(max(age, failed.retryAfter, shortestWait), longestWait)
	n.Log.Warn("notification not delivered", "hook", note.Hook, "target", target.Name, "delivery", note.ID, "why", failed.why, "retry_in", wait.Round(time.Second).String())
	return store.Again{At: clock.Now().Add(wait), Why: failed.why}, nil
}

// end records how a notification ended. The audit's action is the reason code.
func (n notifier) end(ctx context.Context, note hooks.Notification, code reason.Code, what string) error {
	if code != reason.Notified {
		n.Log.Error(code.Line(what), "delivery", note.ID, "repo", note.Event.Target.Repo)
	}
	return n.DB.Write(ctx, func(tx *store.Tx) error {
		return state.Audit(tx, stored.Entry{
			Action: string(code), Actor: stored.Self, Subject: note.Event.Subject, Approval: note.Event.Approval,
			Detail: stored.Detail{Reason: code, Text: what, Target: note.Event.Target},
		})
	})
}

// failure is in this package's own words, since an error's text or an answer's body can hold the URL.
type failure struct {
	why        string
	retryAfter time.Duration
}

func (n notifier) send(ctx context.Context, target config.Target, note hooks.Notification) *failure {
	body, header, err := encode(target, payloadOf(note, n.links(note)))
	if err != nil {
		return &failure{why: "the message cannot be encoded"}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.URL, bytes.NewReader(body))
	if err != nil {
		return &failure{why: "its address is malformed"}
	}
	request.Header = header
	response, err := n.http.Do(request)
	if err != nil {
		return &failure{why: describe(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, drainLimit)
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return &failure{why: fmt.Sprintf("it answered %d, and redirects are not followed", response.StatusCode)}
	}
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	return &failure{fmt.Sprintf("it answered %d", response.StatusCode), time.Duration(seconds) * time.Second}
}

// links lists the pages at which people decide. There are none without a public address.
func (n notifier) links(note hooks.Notification) (links []string) {
	pages := note.Pages
	if note.Event.Approval != "" {
		pages = []string{"/approvals/" + note.Event.Approval}
	}
	for _, page := range pages {
		if link := n.Settings.Link(page); link != "" {
			links = append(links, link)
		}
	}
	return links
}

func describe(err error) string {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return "its host's name does not resolve"
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "its certificate is not trusted"
	}
	if failed, is := errors.AsType[net.Error](err); is && failed.Timeout() {
		return "it did not answer within " + attemptTimeout.String()
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "it refused the connection"
	}
	return "the connection failed"
}
