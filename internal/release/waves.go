package release

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	// wavePatience is how long an earlier wave may take to merge, and then to turn green.
	wavePatience = 7 * 24 * time.Hour
	// baseLasts is how long a reading of a base counts.
	baseLasts = 10 * time.Minute
	firstLook = 2 * time.Second
)

// Peer is a pull request for a release, in any repository.
type Peer struct {
	RepoID int64
	Repo   string
	Number int
	State  State
	// Since is when it was first seen proposing the release, and MergedAt when it was seen merged.
	Since, MergedAt time.Time
	Reverted        bool
	Base            Base
}

// Look asks for a merged peer's base to be read at a time.
type Look struct {
	RepoID int64
	Number int
	At     time.Time
	// Again marks a base that has soaked already. It is worth reading only for a pull request that waits for nothing else.
	Again bool
}

// Wave is one wave's progress with a release.
type Wave struct {
	policy.Wave
	Peers []Peer
}

// Waves sorts a release's pull requests into a policy's waves, and last those that no wave names.
// A closed one counts only where no other has taken its place.
func Waves(p policy.Releases, peers []Peer) []Wave {
	waves := make([]Wave, len(p.Waves)+1)
	for i, wave := range p.Waves {
		waves[i].Wave = wave
	}
	replaced := map[int64]bool{}
	for _, peer := range peers {
		replaced[peer.RepoID] = replaced[peer.RepoID] || peer.State != Closed
	}
	for _, peer := range peers {
		if i := p.WaveOf(peer.Repo); peer.State != Closed || !replaced[peer.RepoID] {
			waves[i].Peers = append(waves[i].Peers, peer)
		}
	}
	return waves
}

// soakEnd is zero until the peer's base has been green.
func (w Wave) soakEnd(peer Peer) time.Time {
	if peer.Base.GreenSince.IsZero() {
		return time.Time{}
	}
	return peer.Base.GreenSince.Add(w.Soak.Std())
}

// Soaked reports whether a peer's base was seen green after the whole soak.
func (w Wave) Soaked(peer Peer) bool {
	end := w.soakEnd(peer)
	return !end.IsZero() && !peer.Base.Checked.Before(end) && !peer.Reverted && !w.turnedRed(peer)
}

// turnedRed overlooks a failure that came after the soak and has been mended.
func (w Wave) turnedRed(peer Peer) bool {
	base, end := peer.Base, w.soakEnd(peer)
	return base.Red || !base.FirstRed.IsZero() && (end.IsZero() || !base.FirstRed.After(end))
}

// deadline is when a peer that has yet to merge, or to turn green, has taken too long.
func (p Peer) deadline() time.Time {
	switch {
	case p.State != Merged:
		return p.Since.Add(wavePatience)
	case p.Base.GreenSince.IsZero() && !p.Base.Checked.IsZero():
		return p.MergedAt.Add(wavePatience)
	}
	return time.Time{}
}

// failure completes "In the earlier wave, the release…". It is empty while all is well.
func (w Wave) failure(peer Peer, now time.Time) string {
	switch deadline := peer.deadline(); {
	case peer.Reverted:
		return "was reverted"
	case w.turnedRed(peer):
		return "was followed by a red base"
	case deadline.IsZero() || now.Before(deadline):
		return ""
	case peer.State == Merged:
		return "has had no green base in seven days"
	}
	return "has not merged in seven days"
}

// nextLook backs off from the merge. Webhooks bring a look forward.
func (w Wave) nextLook(peer Peer) Look {
	look, checked := Look{RepoID: peer.RepoID, Number: peer.Number, Again: w.Soaked(peer)}, peer.Base.Checked
	if look.Again {
		look.At = checked.Add(baseLasts)
		return look
	}
	look.At = checked.Add(min(max(checked.Sub(peer.MergedAt), firstLook), baseLasts))
	if end := w.soakEnd(peer); !end.IsZero() && end.Before(look.At) {
		look.At = end
	}
	return look
}

// waves names only the policy's own patterns, since the readers of this check may not see those repositories.
func (j *judge) waves() {
	own := j.Policy.WaveOf(j.Repo)
	for _, in := range j.Incoming.Releases {
		if own == 0 || !in.Named || j.isFix(in) {
			continue
		}
		earlier := Waves(j.Policy, j.Facts.Peers[FactsKey(in)])[:own]
		if !slices.ContainsFunc(earlier, func(w Wave) bool { return len(w.Peers) > 0 }) {
			j.awaitFirstPeer(in, earlier)
		} else if !j.objectToWaves(in, earlier) {
			for _, wave := range earlier {
				j.awaitWave(in, wave)
			}
		}
	}
	if slices.ContainsFunc(j.Holds, func(h Hold) bool { return h.Code == reason.WaveWait }) {
		j.notes = append(j.notes, "Once approved, it still waits for the earlier waves.")
	}
}

// awaitFirstPeer gives the earlier waves' bots the longest soak to propose the release.
func (j *judge) awaitFirstPeer(in deps.Arrival, earlier []Wave) {
	var soak policy.Duration
	for _, wave := range earlier {
		soak = max(soak, wave.Soak)
	}
	if end := j.known(FactsKey(in)).FirstSeen.Add(soak.Std()); j.Now.Before(end) {
		j.holdForWave(end, "No earlier wave has a pull request for %s. If none comes, this goes on at %s.", in, moment(end))
	}
}

func (j *judge) objectToWaves(in deps.Arrival, earlier []Wave) (objected bool) {
	for _, wave := range earlier {
		var failures []string
		for _, peer := range wave.Peers {
			if failure := wave.failure(peer, j.Now); failure != "" && !slices.Contains(failures, failure) {
				failures, objected = append(failures, failure), true
				j.object(reason.WaveFailed, Key(in.Release)+" "+failure, "In the earlier wave %s, %s %s.", text.List(wave.Repositories), in, failure)
			}
		}
	}
	return objected
}

func (j *judge) awaitWave(in deps.Arrival, wave Wave) {
	var unmerged, unproven, soaking bool
	var end time.Time
	for _, peer := range wave.Peers {
		j.wakeAt(peer.deadline())
		if peer.State != Merged {
			unmerged = true
			continue
		}
		j.Looks = append(j.Looks, wave.nextLook(peer))
		unproven = unproven || peer.Base.GreenSince.IsZero()
		soaking = soaking || !wave.Soaked(peer) || j.Now.Sub(peer.Base.Checked) >= baseLasts
		if own := wave.soakEnd(peer); own.After(end) {
			end = own
		}
	}
	switch name := text.List(wave.Repositories); {
	case unmerged:
		j.holdForWave(time.Time{}, "The earlier wave %s has yet to merge %s, and then to stay green for %s.", name, in, wave.Soak)
	case unproven:
		j.holdForWave(time.Time{}, "The earlier wave %s has merged %s, and has yet to turn green and stay so for %s.", name, in, wave.Soak)
	case soaking:
		j.holdForWave(time.Time{}, "The earlier wave %s has merged %s. This goes on if that is still green at %s.", name, in, moment(end))
	}
}

func (j *judge) holdForWave(until time.Time, format string, args ...any) {
	j.Holds = append(j.Holds, Hold{Code: reason.WaveWait, Title: "Waiting for an earlier wave", Text: fmt.Sprintf(format, args...), Until: until})
}
