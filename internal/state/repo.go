package state

import (
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// SaveInstallation adds or updates an installation.
func SaveInstallation(tx *store.Tx, i stored.Installation) error {
	return tx.Exec(`INSERT INTO installations (id, account, suspended) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET account = excluded.account, suspended = excluded.suspended`, i.ID, i.Account, i.Suspended)
}

// DeleteInstallation forgets an installation and retires its repositories.
func DeleteInstallation(tx *store.Tx, id int64) error {
	owned, err := ReposOf(tx, id)
	if err != nil {
		return err
	}
	for _, repo := range owned {
		if err := RetireRepo(tx, *repo); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM installations WHERE id = $1`, id)
}

// Installations lists them all.
func Installations(q store.Querier) (all []stored.Installation, err error) {
	err = q.Each(`SELECT id, account, suspended FROM installations ORDER BY id`, func(rows *sql.Rows) error {
		var i stored.Installation
		err := rows.Scan(&i.ID, &i.Account, &i.Suspended)
		all = append(all, i)
		return err
	})
	return all, err
}

// Suspended reports whether an installation is known to be suspended.
func Suspended(q store.Querier, id int64) (bool, error) {
	return first(column[bool](q, `SELECT suspended FROM installations WHERE id = $1`, id))
}

// SaveRepo adds a repository or updates its name, installation and activity.
func SaveRepo(tx *store.Tx, r stored.Repo) error {
	return tx.Exec(`INSERT INTO repos (id, installation, name, name_key, active) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET installation = excluded.installation, name = excluded.name, name_key = excluded.name_key, active = excluded.active
		WHERE repos.installation <> excluded.installation OR repos.name <> excluded.name OR repos.active <> excluded.active`,
		r.ID, r.Installation, r.Name, strings.ToLower(r.Name), r.Active)
}

// AddRepo adds a repository unless it is known, and reports whether what is stored now agrees with r.
func AddRepo(tx *store.Tx, r stored.Repo) (agrees bool, err error) {
	known, err := column[bool](tx, `SELECT installation = $2 AND name = $3 AND active FROM repos WHERE id = $1`, r.ID, r.Installation, r.Name)
	if err != nil || len(known) > 0 {
		return first(known, err)
	}
	return true, SaveRepo(tx, r)
}

// SavePolicy stores a repository's own policy file.
func SavePolicy(tx *store.Tx, repoID int64, file stored.PolicyFile) error {
	return putDoc(tx, file, `UPDATE repos SET policy = $1 WHERE id = $2`, repoID)
}

// SharedPolicy returns the file of an owner's .github repository as last read, or nil.
// It is kept by owner, since a public one can be read without being part of the installation.
func SharedPolicy(q store.Querier, owner string) (*stored.PolicyFile, error) {
	return first(docs[stored.PolicyFile](q, `SELECT value FROM settings WHERE name = $1`, sharedPolicyName(owner)))
}

// SaveSharedPolicy stores the file of an owner's .github repository.
func SaveSharedPolicy(tx *store.Tx, owner string, file stored.PolicyFile) error {
	encoded, err := doc(file)
	if err != nil {
		return err
	}
	return SaveSetting(tx, sharedPolicyName(owner), encoded)
}

func sharedPolicyName(owner string) string { return "policy:" + strings.ToLower(owner) }

// PolicyPushes lists the recent pushes that may have changed a repository's policy.
func PolicyPushes(q store.Querier, repo string) ([]stored.PolicyPush, error) {
	pushes, err := first(docs[[]stored.PolicyPush](q, `SELECT value FROM settings WHERE name = $1`, policyPushesName(repo)))
	if pushes == nil {
		return nil, err
	}
	return *pushes, err
}

// ChangePolicyPushes rewrites that list, and drops what is too old to matter.
func ChangePolicyPushes(tx *store.Tx, repo string, change func([]stored.PolicyPush) []stored.PolicyPush) error {
	pushes, err := PolicyPushes(tx, repo)
	if err != nil {
		return err
	}
	encoded, err := doc(slices.DeleteFunc(change(pushes), func(p stored.PolicyPush) bool { return clock.Since(p.HeardAt) > stored.LagLimit }))
	return errors.Join(err, SaveSetting(tx, policyPushesName(repo), encoded))
}

func policyPushesName(repo string) string { return "policy-pushes:" + strings.ToLower(repo) }

// RetireRepo takes a repository out of the App's reach. Its pull requests end their records when woken.
func RetireRepo(tx *store.Tx, r stored.Repo) error {
	r.Active = false
	if err := SaveRepo(tx, r); err != nil {
		return err
	}
	return WakePullsLater(tx, r, store.Low, "")
}

func repos(q store.Querier, where string, args ...any) (all []*stored.Repo, err error) {
	// Many repositories have the same file, and decoding it costs more than the rest of a row.
	decoded := map[string]*stored.PolicyFile{}
	err = q.Each(`SELECT id, installation, name, active, policy FROM repos `+where, func(rows *sql.Rows) error {
		r := new(stored.Repo)
		all = append(all, r)
		var policy sql.RawBytes
		if err := rows.Scan(&r.ID, &r.Installation, &r.Name, &r.Active, &policy); err != nil || len(policy) == 0 {
			return err
		}
		if file := decoded[string(policy)]; file != nil {
			r.Policy = new(*file)
			return nil
		}
		err := json.Unmarshal(policy, &r.Policy)
		decoded[string(policy)] = r.Policy
		return err
	}, args...)
	return all, err
}

// RepoByID returns nil for an unknown repository.
func RepoByID(q store.Querier, id int64) (*stored.Repo, error) {
	return first(repos(q, `WHERE id = $1`, id))
}

// RepoByName ignores letter case, prefers an active repository, and returns nil for an unknown one.
func RepoByName(q store.Querier, name string) (*stored.Repo, error) {
	return first(repos(q, `WHERE name_key = $1 ORDER BY active DESC, id DESC`, strings.ToLower(name)))
}

// ReposOf lists an installation's active repositories by ID.
func ReposOf(q store.Querier, installation int64) ([]*stored.Repo, error) {
	return repos(q, `WHERE installation = $1 AND active ORDER BY id`, installation)
}

// Repos lists all active repositories by name.
func Repos(q store.Querier) ([]*stored.Repo, error) {
	return repos(q, `WHERE active ORDER BY name_key`)
}
