package stored

import (
	"strings"
)

// Installation is the App on one account.
type Installation struct {
	ID        int64  `json:"id"`
	Account   string `json:"account"`
	Suspended bool   `json:"suspended"`
}

// Repo is a repository. Its ID outlasts renames and transfers.
type Repo struct {
	ID           int64
	Installation int64
	// Name is "owner/name".
	Name string
	// Active is false once it is archived, deleted or taken out of the installation.
	Active bool
	// Policy is nil until the default branch has been read.
	Policy *PolicyFile
}

// Owner is the account that holds the repository.
func (r Repo) Owner() string {
	owner, _, _ := strings.Cut(r.Name, "/")
	return owner
}

// PolicyFile is a repository's own policy as last read. Path is empty when it has none.
type PolicyFile struct {
	Branch string `json:"branch,omitempty"`
	Path   string `json:"path,omitempty"`
	// Version changes whenever the file does.
	Version string `json:"version,omitempty"`
	Text    string `json:"text,omitempty"`
	// Problem says why there is a file and no text.
	Problem string `json:"problem,omitempty"`
	// Commit is the branch's tip in the read that this came from.
	Commit string `json:"-"`
}

// Same reports whether two reads found the same file.
func (f PolicyFile) Same(other PolicyFile) bool {
	f.Commit = other.Commit
	return f == other
}
