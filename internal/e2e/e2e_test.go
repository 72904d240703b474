// Package e2e tests the real binary from outside, against the GitHub simulator.
package e2e

import (
	"testing"

	"github.com/approvebot/approvebot/internal/e2e/process"
)

func TestMain(m *testing.M) { process.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
