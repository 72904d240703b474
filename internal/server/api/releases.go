package api

import (
	"net/http"
	"slices"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/state"
)

// Order is the body of block, and of unblock and recall, which do not read Why.
type Order struct {
	release.ID
	Why string `json:"why,omitempty"`
}

// Blocked is a block, with the pull requests that bring its release in.
type Blocked struct {
	release.Block
	Pulls []fleet.Pull `json:"pulls"`
}

// Blocks lists the blocks in force.
type Blocks struct {
	Blocks []release.Block `json:"blocks"`
}

// Releases lists the releases of a package that approvebot has seen.
type Releases struct {
	Releases []*fleet.Release `json:"releases"`
}

// Recalled has a result for each merge that brought a release in.
type Recalled struct {
	Results []fleet.Pull `json:"results"`
}

// releaseRoutes answers the routes about releases.
type releaseRoutes struct{ fleet *fleet.Fleet }

func (h releaseRoutes) blocks(w http.ResponseWriter, r *http.Request) error {
	blocks, err := state.Blocks(h.fleet.DB.Reader(r.Context()))
	return ok(w, Blocks{blocks}, err)
}

func (h releaseRoutes) block(w http.ResponseWriter, r *http.Request) error {
	var body Order
	if err := httpjson.Read(w, r, maxBody, &body); err != nil {
		return err
	}
	block, err := h.fleet.Block(r.Context(), actor(r), body.ID, body.Why)
	if err != nil {
		return err
	}
	pulls, err := fleet.Pulls(h.fleet.DB.Reader(r.Context()), block.ID)
	return ok(w, Blocked{block, pulls}, err)
}

func (h releaseRoutes) unblock(w http.ResponseWriter, r *http.Request) error {
	var body Order
	if err := httpjson.Read(w, r, maxBody, &body); err != nil {
		return err
	}
	if err := h.fleet.Unblock(r.Context(), actor(r), body.ID); err != nil {
		return err
	}
	return h.blocks(w, r)
}

func (h releaseRoutes) recall(w http.ResponseWriter, r *http.Request) error {
	var body Order
	if err := httpjson.Read(w, r, maxBody, &body); err != nil {
		return err
	}
	merges, err := h.fleet.Recall(r.Context(), actor(r), body.ID)
	return ok(w, Recalled{merges}, err)
}

func (h releaseRoutes) list(w http.ResponseWriter, r *http.Request) error {
	values, err := query(r)
	if err != nil {
		return err
	}
	id := release.ID{Ecosystem: values.Get("ecosystem"), Name: values.Get("name"), Version: values.Get("version")}
	if id.Name == "" {
		return reason.InvalidRequest.Refuse(`Nothing was listed: "name" is missing. Give a package's name, as in /api/releases?name=lodash.`)
	}
	if id.Ecosystem != "" {
		if id, err = release.Checked(id); err != nil {
			return err
		}
	}
	q := h.fleet.DB.Reader(r.Context())
	if id.Ecosystem != "" && id.Version != "" {
		one, err := fleet.Describe(q, id, nil)
		return ok(w, Releases{[]*fleet.Release{one}}, err)
	}
	found, err := fleet.Find(q, id.Name, nil)
	return ok(w, Releases{slices.DeleteFunc(found, func(other *fleet.Release) bool {
		has := release.Loosely(other.ID)
		return id.Ecosystem != "" && has.Registry != release.Loosely(id).Registry ||
			id.Version != "" && has.Version != release.Loosely(release.ID{Ecosystem: other.Ecosystem, Version: id.Version}).Version
	})}, err)
}
