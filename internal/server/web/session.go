package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const (
	sessionCookie = "approvebot_session"
	sessionLife   = 12 * time.Hour
)

// viewer is whoever is signed in.
type viewer struct {
	approval.Actor
	Owner bool
	// FormToken comes back with each form, and so shows that the form is from this session.
	FormToken string
	session   string
}

// person tells the owner token from a GitHub user who is called "owner".
func (v *viewer) person() string {
	if v.Token {
		return "(owner token)"
	}
	return strings.ToLower(v.Login)
}

func (v *viewer) votedFor(record *stored.Approval) bool {
	return slices.ContainsFunc(record.Votes, func(vote stored.Vote) bool { return vote.Token == v.Token && strings.EqualFold(vote.By, v.Login) })
}

func mac(key, message string) string {
	sum := hmac.New(sha256.New, []byte(key))
	sum.Write([]byte(message))
	return hex.EncodeToString(sum.Sum(nil))
}

// sessionKey is what the database holds in place of the cookie. It takes in the owner token,
// so that a new token ends every session.
func (s *site) sessionKey(secret string) string { return mac(secret, "session "+s.Settings.OwnerToken) }

func (v *visit) findViewer() (*viewer, error) {
	secret := v.cookie(sessionCookie)
	if secret == "" {
		return nil, nil
	}
	session, err := state.FindSession(v.q, v.sessionKey(secret))
	if session == nil || err != nil {
		return nil, err
	}
	actor := approval.Actor{Login: session.Login, Token: session.Token, Channel: approval.ByWeb}
	return &viewer{Actor: actor, Owner: v.Inbox.IsOwner(actor), FormToken: mac(secret, "form"), session: session.Key}, nil
}

// startSession replaces any session that the browser had, and goes on to next.
func (v *visit) startSession(actor approval.Actor, next string) error {
	secret, former := rand.Text(), v.sessionKey(v.cookie(sessionCookie))
	session := state.Session{Key: v.sessionKey(secret), Login: actor.Login, Token: actor.Token, ExpiresAt: clock.Now().Add(sessionLife)}
	err := v.DB.Write(v.r.Context(), func(tx *store.Tx) error {
		if err := state.DeleteSession(tx, former); err != nil {
			return err
		}
		return state.SaveSession(tx, session)
	})
	if err != nil {
		return err
	}
	v.Log.Info("signed in to the web inbox", "login", actor.Login, "owner_token", actor.Token)
	v.setCookie(sessionCookie, secret, sessionLife)
	return v.redirect(localPath(next))
}

// signOut also serves a page from an earlier session, once the browser has vouched for its origin.
func (v *visit) signOut() (err error) {
	switch v.viewer, err = v.findViewer(); {
	case err != nil:
		return err
	case v.viewer == nil:
		return v.signInPage(http.StatusUnauthorized, "/", nil)
	case !v.formIsOwn() && v.r.Header.Get("Origin") == "":
		return errOtherSession
	}
	if err := v.DB.Write(v.r.Context(), func(tx *store.Tx) error { return state.DeleteSession(tx, v.viewer.session) }); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", 0)
	return v.redirect("/login")
}

func (v *visit) secure() bool {
	return v.r.TLS != nil || strings.HasPrefix(v.Settings.PublicURL, "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName has, under https, the prefix that keeps a sibling domain from setting the cookie.
func (v *visit) cookieName(name string) string {
	if v.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(v.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie removes a cookie whose life is zero. Lax lets a link from a check run arrive signed in.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}
