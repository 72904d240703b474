package doctor

import (
	"context"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/release/sources"
)

// releases asks only the services that a policy uses, and about a public package, so that it reveals nothing.
func (e *exam) releases(ctx context.Context) {
	client, known := sources.New(e.settings.OSVURL, e.settings.DepsDevURL), deps.New("npm", "lodash", "4.17.21")
	if c := e.check("OSV"); e.usesAdvisories {
		if err := client.Advisories(ctx, []sources.Question{{ID: known}})[0].Err; err != nil {
			c.add(Problem, "automatic merges under releases.advisories wait: "+err.Error(), "Check APPROVEBOT_OSV_URL, and this machine's network and proxy.")
		} else {
			c.ok("%s answers", e.settings.OSVURL)
		}
	}
	if c := e.check("deps.dev"); e.usesAge {
		const effect, remedy = "releases.min_age counts from when the server first sees a release: ", "Check APPROVEBOT_DEPSDEV_URL, and this machine's network and proxy."
		switch published, err := client.Published(ctx, known); {
		case err != nil:
			c.add(Warning, effect+err.Error(), remedy)
		case published.IsZero():
			// A wrong path answers 404 just as an unknown release does.
			c.add(Warning, effect+e.settings.DepsDevURL+" does not know "+known.String(), remedy)
		default:
			c.ok("%s answers", e.settings.DepsDevURL)
		}
	}
}
