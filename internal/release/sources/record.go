package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/git-pkgs/purl"
	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	maxSummary = 300
	// maxListed bounds the aliases and the fixed versions that are kept of a record.
	maxListed      = 50
	maxVersionText = 128
	// maliciousCode is the weakness "Embedded Malicious Code".
	maliciousCode = "CWE-506"
)

// record is the part of an OSV record that is used.
type record struct {
	ID        string
	Withdrawn time.Time
	Aliases   []string
	Summary   string
	Affected  []struct {
		Package osvPackage
		Ranges  []struct{ Events []struct{ Fixed string } }
	}
	Specific struct {
		Severity string
		CWEs     []string `json:"cwe_ids"`
	} `json:"database_specific"`
}

type fetched struct {
	record
	err error
}

// fetchChanged fetches, once each, the records that are new or changed for any release.
func (c *Client) fetchChanged(ctx context.Context, listings []*listing) map[string]*fetched {
	records := map[string]*fetched{}
	var group errgroup.Group
	group.SetLimit(AtOnce)
	for _, l := range listings {
		for _, s := range l.stubs {
			if _, same := l.unchanged(s); same || records[s.ID] != nil {
				continue
			}
			f := new(fetched)
			records[s.ID] = f
			group.Go(func() error {
				if f.record, f.err = call[record](ctx, c, c.osv+"/v1/vulns/"+segment(s.ID), nil); f.err == nil && f.ID != s.ID {
					f.err = fmt.Errorf("the answer is not the record %s", s.ID)
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return records
}

func isMalwareID(id string) bool { return strings.HasPrefix(id, "MAL-") }

var severities = []string{"low", "moderate", "medium", "high", "critical"}

// about keeps what the record says of one package. modified is the listing's, which the next listing is compared with.
func (r record) about(id release.ID, modified time.Time) release.Advisory {
	a := release.Advisory{
		ID: r.ID, Modified: modified, Summary: text.Clip(text.Plain(r.Summary), maxSummary),
		Malware: isMalwareID(r.ID) || slices.ContainsFunc(r.Aliases, isMalwareID) || slices.Contains(r.Specific.CWEs, maliciousCode),
	}
	if severity := strings.ToLower(r.Specific.Severity); slices.Contains(severities, severity) {
		a.Severity = severity
	}
	for _, alias := range r.Aliases {
		if advisoryID.MatchString(alias) && len(a.Aliases) < maxListed {
			a.Aliases = append(a.Aliases, alias)
		}
	}
	own := deps.New(id.Ecosystem, id.Name, "").Key()
	for _, affected := range r.Affected {
		if affected.Package.Ecosystem != purl.EcosystemToOSV(purlType(id)) || deps.New(id.Ecosystem, affected.Package.Name, "").Key() != own {
			continue
		}
		for _, versions := range affected.Ranges {
			for _, event := range versions.Events {
				if event.Fixed != "" && len(a.Fixed) < maxListed {
					a.Fixed = append(a.Fixed, text.Clip(text.Plain(event.Fixed), maxVersionText))
				}
			}
		}
	}
	return a
}
