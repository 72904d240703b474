package deps

// Elsewhere is the Source of a package from Git, a path or an address of its own.
const Elsewhere = "elsewhere"

// File is what one version of a lock file or manifest says.
type File struct {
	Packages []Package `json:"packages,omitempty"`
	// Direct lists what the project itself asks for. It means something only with ListsDirect.
	Direct      []Use `json:"direct,omitempty"`
	ListsDirect bool  `json:"lists_direct,omitempty"`
	// Format is the version of the file's own format.
	Format string `json:"format,omitempty"`
	// Partial marks a file that lacks its last section, or a package that it refers to.
	Partial bool `json:"partial,omitempty"`
	// Unreadable says why the file's packages are not all known.
	Unreadable string `json:"unreadable,omitempty"`
}

// Package is one entry of a File. In a manifest, its Version can be a range.
type Package struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Source is the start of the address that it comes from. It is empty if the file does not say.
	Source        string `json:"source,omitempty"`
	Development   bool   `json:"development,omitempty"`
	InstallScript bool   `json:"install_script,omitempty"`
}

// Use is a direct dependency.
type Use struct {
	// By tells the members of a workspace apart, since each can use a version of its own.
	By          string `json:"by,omitempty"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	Development bool   `json:"development,omitempty"`
}

// Edit is a file at the merge base and at the head. Before is empty for a new file.
type Edit struct {
	Path, Ecosystem string
	Before, After   File
}

// Readable reports whether both versions could be read.
func (e Edit) Readable() bool { return e.Before.Unreadable == "" && e.After.Unreadable == "" }

// NameKey is equal for two spellings of one package's name.
func NameKey(ecosystem, name string) string {
	return Release{Ecosystem: ecosystem, Name: name}.Key().Name
}
