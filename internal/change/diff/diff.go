// Package diff holds the change between two commits, as GitHub's compare API reports it.
package diff

// Diff is the change from a merge base to a head.
type Diff struct {
	Files []File
	// MergeBase is the commit that the change starts from.
	MergeBase string
	// Truncated reports that GitHub left files out.
	Truncated bool
}

// File is one changed path.
type File struct {
	Path string
	// PreviousPath is set for a rename.
	PreviousPath string
	// Status is GitHub's word: added, removed, modified, renamed, copied, changed or unchanged.
	Status string
	// Patch holds the unified hunks, without file headers. It is empty for a binary or oversized file.
	Patch string
	// BlobSHA identifies the content at the head.
	BlobSHA string
	// Binary is set once the content has been seen to be no text.
	Binary    bool
	Additions int
	Deletions int
}
