package hook

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"
)

// A claim is the use of an approval that a call spent. It waits in a file for
// the event after the call, which another process gets.
type claim struct {
	Record string `json:"record"`
	Use    int    `json:"use"`
}

type claimFile string

// claimOf names the file by what the events before and after a call share. The working directory may have changed between them.
func (a *agent) claimOf(e event) claimFile {
	call := jsontext.Value(e.call)
	if e.call == "" {
		call = jsontext.Value(e.arguments).Clone()
		_ = call.Format(jsontext.ReorderRawObjects(true)) // arguments that cannot be read were never approved
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	name := sha256.Sum256(fmt.Appendf(nil, "%q", []string{a.name, e.session, e.tool, string(call)}))
	return claimFile(filepath.Join(dir, "approvebot", "claims", fmt.Sprintf("%x", name[:16])))
}

func (f claimFile) save(c claim) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	encoded, _ := json.Marshal(c) // a string and a number always encode
	return os.WriteFile(string(f), encoded, 0o600)
}

func (f claimFile) load() (c claim, found bool) {
	saved, err := os.ReadFile(string(f))
	return c, err == nil && json.Unmarshal(saved, &c) == nil
}
