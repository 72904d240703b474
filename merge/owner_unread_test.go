package merge_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// failingOwnersFile puts a proxy before the simulator, whose faults cannot fail one part of a query.
// While failing is set, the part with the owner's file is an error.
func failingOwnersFile(failing *atomic.Bool) harness.Option {
	return func(w *harness.World) {
		simulator, err := url.Parse(w.GitHub.URL)
		w.Must(err)
		forward := httputil.NewSingleHostReverseProxy(simulator)
		proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			got := httptest.NewRecorder()
			r.Header.Del("Accept-Encoding")
			forward.ServeHTTP(got, r)
			body := got.Body.Bytes()
			var answer struct{ Data map[string]json.RawMessage }
			if failing.Load() && json.Unmarshal(body, &answer) == nil && answer.Data["shared"] != nil {
				answer.Data["shared"] = json.RawMessage("null")
				body, _ = json.Marshal(map[string]any{"data": answer.Data, "errors": json.RawMessage(`[{"type": "FORBIDDEN", "message": "no", "path": ["shared"]}]`)})
				got.Header().Del("Content-Length")
			}
			maps.Copy(out.Header(), got.Header())
			out.WriteHeader(got.Code)
			_, _ = out.Write(body)
		}))
		w.T.Cleanup(proxy.Close)
		w.Env["APPROVEBOT_GITHUB_URL"] = proxy.URL
	}
}

func TestAnOwnersFileThatCannotBeReadStopsOnlyWhatDependsOnIt(t *testing.T) {
	var failing atomic.Bool
	w, alone := start(t, fixtures.QuickPolicy, failingOwnersFile(&failing))
	w.Repo("acme/.github", fixtures.QuickPolicy)
	pr := w.Repo("acme/extending", "extends: owner\n").OpenBump(patchBump)
	pr.StartCI()
	w.Waits(pr, "in_progress", reason.CIPending)

	failing.Store(true)
	pr.PassCI()
	w.Merges(green(alone, patchBump))
	w.Waits(pr, "in_progress", reason.Stalled)
	failing.Store(false)
	w.Merges(pr)
}
