package stored

import (
	"strings"

	"github.com/approvebot/approvebot/internal/github/ghdata"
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

// PolicyFile is kept as it was read.
type PolicyFile = ghdata.PolicyFile
