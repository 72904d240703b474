package campaign

import (
	"os"
	"testing"
)

// disk is the folder that holds the database, on a tmpfs of its own if that is allowed.
type disk struct {
	t       *testing.T
	folder  string
	mounted bool
}

func newDisk(t *testing.T, mount bool) *disk {
	// Not t.TempDir, whose parent PostgreSQL's user cannot enter.
	folder, err := os.MkdirTemp("", "approvebot-campaign-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(folder)) })
	d := &disk{t: t, folder: folder}
	if mount {
		d.mount()
	}
	return d
}
