package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// form handles a post that changes something. Two sendings that overlap share one run, and a receipt's
// button works once. For the rest, the handler must give the same result when it is sent twice.
func (s *site) form(handle func(*visit) (receipt, error)) http.Handler {
	return s.private(func(v *visit) error {
		if !v.viewer.Owner && v.roles.refusedTooOften(v.viewer.Login) {
			return reason.RateLimited.Refuse("Nothing was changed: you have tried too many things that your role does not allow. Try again later.")
		}
		// A second click or a closed tab must not leave a form half done.
		v.r = v.r.WithContext(context.WithoutCancel(v.r.Context()))
		v.q = v.DB.Reader(v.r.Context())
		v.reader = view.NewReader(v.q, v.Policies)
		sent := stored.Key(v.viewer.person(), v.r.URL.Path, v.r.PostForm.Encode())
		shared, err, _ := v.sending.Do(sent, func() (any, error) { return v.runForm(handle) })
		if err != nil {
			return err
		}
		done := shared.(*receipt)
		if done.Key == "" {
			return v.receiptPage(done)
		}
		return v.redirect("/results/" + done.Key)
	})
}

func (v *visit) runForm(handle func(*visit) (receipt, error)) (*receipt, error) {
	key := strings.ToLower(rand.Text())
	if question := v.r.PostForm.Get("answers"); question != "" {
		key = v.answerKey(question)
		if earlier, err := v.findReceipt(key); err != nil || earlier != nil {
			return earlier, err
		}
	}
	done, err := handle(v)
	if err != nil {
		done = receipt{Title: "Nothing was changed", Refusal: v.refusal(err)}
	}
	if done.At, done.Back = clock.Now(), v.cameFrom(); done.failed() {
		done.Again = v.resend("Try again")
	}
	if err := v.DB.Write(v.r.Context(), func(tx *store.Tx) error { return state.SaveReceipt(tx, key, v.viewer.person(), done) }); err != nil {
		v.Log.Error("a form's result could not be stored", "error", err)
		return &done, nil
	}
	done.Key = key
	return &done, nil
}

// cameFrom is the page that a form was on.
func (v *visit) cameFrom() string { return localPath(cmp.Or(v.r.PostForm.Get("back"), v.r.URL.Path)) }

// resend keeps all that was typed.
func (v *visit) resend(label string) *resend {
	fields := maps.Clone(v.r.PostForm)
	fields.Del("csrf")
	fields.Del("answers")
	return &resend{Path: v.r.URL.EscapedPath(), Fields: fields, Label: label}
}

// ask reports whether a question has yet to be confirmed, and gives it its button. A yes counts
// for the words that were shown, so a question that reads differently by now is asked again.
func (v *visit) ask(question *receipt, label string) bool {
	form, words := v.r.PostForm, stored.Key(question.Title, question.Text, fmt.Sprint(question.Lines))
	if form.Has("confirm") {
		if !form.Has("seen") || form.Get("seen") == words {
			return false
		}
		question.Text = "Nothing was done, because this has changed since you were asked. " + question.Text
	}
	question.Again = v.resend(label)
	question.Again.Confirms = true
	question.Again.Fields.Set("confirm", "yes")
	question.Again.Fields.Set("seen", words)
	return true
}
