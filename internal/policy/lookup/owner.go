package lookup

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// owner is what is known of the file in an owner's .github repository.
type owner struct {
	file   stored.PolicyFile
	broken string
	// policy is the file's. While that is broken it is the last valid one, if that locked anything.
	policy *policy.Policy
	// sum identifies policy's text.
	sum [sha256.Size]byte
}

// valid is nil if the file is missing or broken.
func (o owner) valid() *policy.Policy {
	if o.broken != "" {
		return nil
	}
	return o.policy
}

func (o owner) problem() string {
	return cmp.Or(o.broken, "it does not exist, or the App cannot see that repository")
}

// placed is the file, or where it would be.
func (o owner) placed() stored.PolicyFile {
	return stored.PolicyFile{Branch: cmp.Or(o.file.Branch, "HEAD"), Path: cmp.Or(o.file.Path, policy.Paths[0])}
}

// meansSame reports whether every repository has the same revision under both.
func (o owner) meansSame(other owner) bool {
	if o.broken != other.broken || o.policy == nil || other.policy == nil {
		return o.broken == other.broken && o.policy == other.policy
	}
	return o.policy.Digest() == other.policy.Digest() && slices.Equal(o.policy.Locked, other.policy.Locked)
}

func (f *Finder) ownerOf(file stored.PolicyFile) owner {
	o := owner{file: file, broken: file.Problem, sum: sha256.Sum256([]byte(file.Text))}
	if file.Path == "" || o.broken != "" {
		return o
	}
	var err error
	if o.policy, err = f.once(cacheKey{owner: o.sum}, func() (*policy.Policy, error) { return policy.ParseOwner([]byte(file.Text)) }); err != nil {
		o.broken = err.Error()
	}
	return o
}

// ownerWithLocks is ownerOf that falls back to the last valid locks.
func (f *Finder) ownerWithLocks(q store.Querier, repo string, file stored.PolicyFile) (owner, error) {
	o := f.ownerOf(file)
	if o.broken == "" {
		return o, nil
	}
	text, err := state.Setting(q, locksSetting(repo))
	if text != "" {
		last := f.ownerOf(stored.PolicyFile{Path: file.Path, Text: text})
		o.policy, o.sum = last.policy, last.sum
	}
	return o, err
}

func locksSetting(repo string) string { return "policy-locks:" + strings.ToLower(ownerName(repo)) }

func (f *Finder) storedOwner(q store.Querier, repo string) (owner, error) {
	file, err := state.SharedPolicy(q, ownerName(repo))
	if err != nil {
		return owner{}, err
	}
	return f.ownerWithLocks(q, repo, orUnread(file))
}

func orUnread(file *stored.PolicyFile) stored.PolicyFile {
	if file == nil {
		return stored.PolicyFile{Branch: "HEAD", Path: policy.Paths[0], Problem: "it has not been read yet"}
	}
	return *file
}

// Fresh uses files that were just read. shared is nil if the owner's could not be:
// the stored copy then stands in, and the caller must not act if UsesOwner is set.
func (f *Finder) Fresh(q store.Querier, repo string, own stored.PolicyFile, shared *stored.PolicyFile) (Governing, error) {
	var o owner
	var err error
	if shared == nil {
		o, err = f.storedOwner(q, repo)
	} else {
		o, err = f.ownerWithLocks(q, repo, *shared)
	}
	return f.combine(repo, own, o), err
}

// Stored uses the files as last read, which pushes and the sweep keep current. It asks nothing of GitHub.
// A nil repo gets the server's default. A file that was never read counts as broken.
func (f *Finder) Stored(q store.Querier, name string, repo *stored.Repo) (Governing, error) {
	if repo == nil {
		return f.combine(name, stored.PolicyFile{}, owner{}), nil
	}
	return f.Fresh(q, repo.Name, orUnread(repo.Policy), nil)
}

// SaveShared stores the file of the owner of a repository, and keeps its locks for a time when it is broken.
// It returns the installation's repositories whose revision that changes: none, if only a comment was edited.
func (f *Finder) SaveShared(tx *store.Tx, of stored.Repo, file stored.PolicyFile) (changed []*stored.Repo, err error) {
	known, err := state.SharedPolicy(tx, of.Owner())
	if err != nil {
		return nil, err
	}
	before, beforeErr := f.ownerWithLocks(tx, of.Name, orUnread(known))
	after, afterErr := f.ownerWithLocks(tx, of.Name, file)
	if err := errors.Join(beforeErr, afterErr, state.SaveSharedPolicy(tx, of.Owner(), file)); err != nil {
		return nil, err
	}
	var locks string
	if after.policy != nil && len(after.policy.Locked) > 0 {
		locks = file.Text
	}
	if after.broken == "" {
		if err := state.SaveSetting(tx, locksSetting(of.Name), locks); err != nil {
			return nil, err
		}
	}
	// Before the file was first read, only repositories that do not extend it could decide anything.
	if before.meansSame(after) || known == nil && locks == "" {
		return nil, nil
	}
	repos, err := state.ReposOf(tx, of.Installation)
	return slices.DeleteFunc(repos, func(repo *stored.Repo) bool {
		if repo.Policy == nil {
			return true
		}
		was, is := f.combine(repo.Name, *repo.Policy, before), f.combine(repo.Name, *repo.Policy, after)
		return was.Revision() == is.Revision()
	}), err
}
