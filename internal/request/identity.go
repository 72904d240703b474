package request

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/request/plans"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// scope is what an approval binds besides the kind, the tool and its arguments: all else that an approver is shown.
func (in *asked) scope(more ...string) string {
	return stored.Key(append([]string{strings.ToLower(in.Repo), in.Target, in.Title, in.Rollback, fmt.Sprint(in.Uses, in.lasts, in.Number)}, more...)...)
}

// identify sets the digest. It leaves out what only describes a call, and takes in the branch that a push would find checked out.
func (in *asked) identify() (err error) {
	scope := in.scope()
	if in.call.CheckedOut != "" {
		scope = in.scope(in.call.CheckedOut)
	}
	in.identity, in.description = toolcall.Identity(in.Tool, in.Arguments)
	in.digest, err = toolcall.Digest(in.Kind, in.Tool, scope, in.identity)
	return err
}

// descriptions remembers how the calls in stored records were described. The first release
// digested a call with its description, so that is the only way to find such a record again.
// It is read once, since no record of that form is added.
type descriptions struct {
	mu     sync.Mutex
	byCall map[string][]toolcall.Description
}

func callKey(requester, tool string, identity []byte) string {
	key, _ := toolcall.Digest(desk.KindAgentTool, tool, requester, identity) // what has no digest matches no request
	return key
}

func (d *descriptions) of(q store.Querier, requester string, in *asked) ([]toolcall.Description, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byCall == nil {
		records, err := state.StandingToolCalls(q)
		if err != nil {
			return nil, err
		}
		d.byCall = map[string][]toolcall.Description{}
		for _, record := range records {
			if identity, description := toolcall.Identity(record.Request.Tool, record.Arguments); description != nil {
				key := callKey(record.Requester, record.Request.Tool, identity)
				d.byCall[key] = append(d.byCall[key], description)
			}
		}
	}
	return d.byCall[callKey(requester, in.Tool, in.identity)], nil
}

// formerDigests are those under which the first release may have stored this call.
func (a *api) formerDigests(q store.Querier, who caller, in *asked) (digests []string, err error) {
	if in.Kind != desk.KindAgentTool {
		return nil, nil
	}
	known, err := a.described.of(q, who.name, in)
	if err != nil {
		return nil, err
	}
	for _, description := range append([]toolcall.Description{in.description, nil}, known...) {
		digest, err := toolcall.Digest(in.Kind, in.Tool, in.scope(), description.With(in.identity))
		if err == nil && digest != in.digest && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	return digests, nil
}

// resume gives a request its former digest if that is the one under which a record, or its key, still stands.
func (a *api) resume(q store.Querier, who caller, in *asked) error {
	former, err := a.formerDigests(q, who, in)
	if err != nil || len(former) == 0 {
		return err
	}
	if in.Key != "" {
		last, err := state.LastVerdict(q, subjectOf(who, in.Key, ""))
		if last != nil && slices.Contains(former, plans.RequestDigest(last.Digest)) {
			in.digest = plans.RequestDigest(last.Digest)
		}
		return err
	}
	// One call may have several such records. A refusal outranks an approval, and that a wait.
	ranks, best := []desk.State{desk.Pending, desk.Approved, desk.Executing, desk.Uncertain, desk.Revoked, desk.Rejected}, -1
	for _, digest := range former {
		record, err := state.LatestApproval(q, subjectOf(who, "", digest))
		if err != nil {
			return err
		}
		if record != nil && slices.Index(ranks, record.State) > best {
			in.digest, best = digest, slices.Index(ranks, record.State)
		}
	}
	return nil
}

// isRequestOf says whether a claim is for what a record holds, and then gives it the record's digest.
func (a *api) isRequestOf(q store.Querier, who caller, in *asked, record *stored.Approval) (bool, error) {
	former, err := a.formerDigests(q, who, in)
	digest := plans.RequestDigest(record.Digest)
	if err != nil || in.Kind != record.Kind || digest != in.digest && !slices.Contains(former, digest) {
		return false, err
	}
	in.digest = digest
	return true, nil
}

// subjectOf names a caller's request by its idempotency key, or else by its digest.
func subjectOf(who caller, key, digest string) string {
	if key != "" {
		return subjectsOf(who.name) + stored.Key(who.name, "key", key)
	}
	return subjectsOf(who.name) + stored.Key(who.name, "digest", digest)
}

// subjectsOf is how the subjects of one caller's requests begin.
func subjectsOf(name string) string { return subjectPrefix + stored.Key(name)[:16] + ":" }
