// Package webhook owns intake: it verifies a delivery, records what it hints
// at, and only then acknowledges it. It never calls GitHub.
package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// maxBody is the most that GitHub sends.
const maxBody = 25 << 20

// Recorder records an event of a repository inside intake's transaction.
type Recorder func(tx *store.Tx, repo stored.Repo, payload []byte) error

// Config sets up intake.
type Config struct {
	// Secrets are tried in turn, so that one can be rotated. Empty ones are left out.
	Secrets []string
	AppID   int64
	DB      *store.DB
	Log     *slog.Logger
	// Recorders take the events that are not about pull requests, by name.
	Recorders map[string]Recorder
	// Observe, if set, is told each outcome: recorded, repeated, ignored, refused or failed.
	Observe func(event, outcome string)
}

type intake struct {
	Config
	// looked holds when each repository, as payloads name it, was last compared with its row.
	looked sync.Map
}

// Handler returns the handler of GitHub's deliveries.
func Handler(config Config) http.Handler {
	config.Secrets = slices.DeleteFunc(slices.Clone(config.Secrets), func(secret string) bool { return secret == "" })
	config.Log = cmp.Or(config.Log, slog.Default())
	return &intake{Config: config}
}

// refusal is a delivery that has no effect, through the sender's fault.
type refusal struct {
	status int
	*reason.Refusal
}

var (
	errUnsigned = refusal{http.StatusUnauthorized, reason.BadSignature.Refuse("The delivery was refused: X-Hub-Signature-256 is missing or wrong. Check the webhook secret.")}
	errTooLarge = refusal{http.StatusRequestEntityTooLarge, reason.TooMany.Refuse("The delivery was refused: its body is over 25 MB, which GitHub never sends.")}
	errTooSlow  = refusal{http.StatusRequestTimeout, reason.TooMany.Refuse("The delivery was refused: its body came too slowly, and others needed the memory. Send it again.")}
	errNoEvent  = refusal{http.StatusBadRequest, reason.InvalidRequest.Refuse("The delivery was refused: it is not a GitHub event with a JSON payload.")}
)

func (in *intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	event := r.Header.Get("X-GitHub-Event")
	outcome, err := in.receive(w, r, event)
	var refused refusal
	switch {
	case errors.As(err, &refused):
		outcome = "refused"
		http.Error(w, refused.Error(), refused.status)
	case err != nil:
		outcome = "failed"
		in.Log.Error("cannot record a delivery", "delivery", r.Header.Get("X-GitHub-Delivery"), "event", event, "error", err)
		http.Error(w, "The delivery could not be recorded, and will be asked for again.", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, outcome)
	}
	if in.Observe != nil {
		in.Observe(event, outcome)
	}
}

func (in *intake) receive(w http.ResponseWriter, r *http.Request, event string) (outcome string, err error) {
	if r.ContentLength > maxBody {
		return "", errTooLarge
	}
	signature := parseSignature(r.Header.Get("X-Hub-Signature-256"), in.Secrets)
	if signature == nil {
		return "", errUnsigned
	}
	// A server that cannot interrupt the read is left with one chunk until the sender moves or times out.
	interrupt := func() { _ = http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0)) }
	err = unverified.read(http.MaxBytesReader(w, r.Body, maxBody), r.ContentLength, interrupt, signature, func(body []byte) (err error) {
		if event == "" {
			return errNoEvent
		}
		// A verified delivery is recorded even if its sender hangs up or the server is stopping.
		outcome, err = in.record(context.WithoutCancel(r.Context()), event, r.Header.Get("X-GitHub-Delivery"), payloadOf(r, body))
		return err
	})
	return outcome, err
}

// lenient keeps an odd title from losing its delivery, and spares the checks for it.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// payloadOf unwraps the form encoding that an App can be set to.
func payloadOf(r *http.Request, body []byte) []byte {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
		form, _ := url.ParseQuery(string(body))
		return []byte(form.Get("payload"))
	}
	return body
}

func (in *intake) record(ctx context.Context, event, id string, raw []byte) (outcome string, err error) {
	hint, known := hints[event]
	if recorder := in.Recorders[event]; recorder != nil {
		hint, known = func(d *delivery) error { return recorder(d.tx, d.repo, raw) }, true
	}
	if !known {
		return "ignored", nil
	}
	d := &delivery{id: text.Clip(text.Plain(id), 100), appID: in.AppID}
	if err := json.Unmarshal(raw, &d.payload, lenient); err != nil {
		return "", errNoEvent
	}
	d.repo = stored.Repo{ID: d.Repository.ID, Installation: d.Installation.ID, Name: d.Repository.FullName, Active: true}
	aboutRepo := !strings.HasPrefix(event, "installation")
	if d.Installation.ID == 0 || aboutRepo && (d.repo.ID == 0 || !strings.Contains(d.repo.Name, "/")) {
		return "ignored", nil
	}
	if d.id == "" {
		d.id = fmt.Sprintf("%x", sha256.Sum256(raw))
	}
	// The events of one repository come in bursts, and one look a second at its row is enough.
	lookedAt, _ := in.looked.Load(d.repo)
	at, _ := lookedAt.(time.Time)
	look := aboutRepo && clock.Since(at) > time.Second
	if aboutRepo {
		scope, part := d.touches(event, look)
		ctx = store.WithPart(store.WithScope(ctx, scope), part)
	}
	err = in.DB.WriteRepeatable(ctx, func(tx *store.Tx) error {
		if err := state.RecordDelivery(tx, d.id); err != nil {
			return err
		}
		if look {
			if err := noteRepo(tx, d.repo); err != nil {
				return err
			}
		}
		d.tx = tx
		return hint(d)
	})
	switch {
	case errors.Is(err, store.ErrNotNew):
		return "repeated", nil
	case err != nil:
		return "", err
	case look:
		in.looked.Store(d.repo, clock.Now())
	}
	return "recorded", nil
}

// touches names the scope and the part that an event of a repository writes to. look means that it reads the repository's row.
func (d *delivery) touches(event string, look bool) (scope, part string) {
	// An owner's .github repository holds the policy of the others, so its events are ordered against all of them.
	if strings.HasSuffix(strings.ToLower(d.repo.Name), "/.github") {
		return "", ""
	}
	// The repository's row belongs to no one commit.
	if !look {
		part = d.checkedCommit(event)
	}
	return d.repo.PullTask(0).Lane, part
}
