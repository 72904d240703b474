package sources

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/internal/release"
)

// firstRegistry is older than any package registry. An earlier time is a placeholder, and must not make a release old.
var firstRegistry = time.Date(1995, 1, 1, 0, 0, 0, 0, time.UTC)

// Published asks deps.dev when a release was published. The time is zero when it does not know.
func (c *Client) Published(ctx context.Context, id release.ID) (time.Time, error) {
	address := fmt.Sprintf("%s/v3/systems/%s/packages/%s/versions/%s", c.depsDev, purl.PURLTypeToDepsdev(purlType(id)), segment(id.Name), segment(id.Version))
	version, err := call[struct{ PublishedAt time.Time }](ctx, c, address, nil)
	switch {
	case answered(err, http.StatusNotFound), answered(err, http.StatusBadRequest):
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, fmt.Errorf("asking deps.dev about %s: %w", id, err)
	case version.PublishedAt.Before(firstRegistry):
		return time.Time{}, nil
	}
	return version.PublishedAt, nil
}

// segment also escapes the at signs and colons that url.PathEscape leaves.
func segment(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
