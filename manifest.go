// Package approvebot carries app.yml into the binary. The program is in cmd/approvebot.
package approvebot

import _ "embed" // for Manifest

// Manifest is the text of app.yml, the GitHub App's manifest.
//
//go:embed app.yml
var Manifest string
