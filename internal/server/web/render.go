package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/text"
)

//go:embed templates static
var files embed.FS

// templates holds each page by name, inside the layout.
type templates map[string]*template.Template

func parseTemplates(root string) templates {
	assets := map[string]string{}
	for _, name := range []string{"app.css", "app.js", "icon.svg"} {
		content, _ := files.ReadFile("static/" + name) // embedded
		assets[name] = fmt.Sprintf("%s/static/%s?v=%.6x", root, name, sha256.Sum256(content))
	}
	functions := template.FuncMap{
		"root":  func() string { return root },
		"asset": func(name string) string { return assets[name] },
		"short": text.Short, "join": strings.Join, "count": count, "number": number,
		"span": span, "relative": relative, "stamp": stamp, "lane": laneName, "words": words,
		"release": releasePath, "recall": recallText, "limit": func() string { return fleet.Limit },
		"label": view.Label, "votes": votes, "since": clock.Since, "seconds": func(n int) time.Duration { return time.Duration(n) * time.Second },
	}
	all := templates{}
	for _, name := range []string{"inbox", "pulls", "repos", "releases", "release", "receipt", "detail", "activity", "signin"} {
		all[name] = template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name+".html"))
	}
	return all
}

// framed is a page's data.
type framed interface{ isPage() }

func (frame) isPage() {}

func (v *visit) render(status int, name string, page framed) error {
	var html bytes.Buffer
	if err := v.templates[name].Execute(&html, page); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(bytes.Map(visible, html.Bytes())) // the browser may have left
	return nil
}

// visible replaces the characters that would make a title or a command read as something else.
func visible(r rune) rune {
	if ' ' <= r && r <= '~' {
		return r
	}
	if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
		return utf8.RuneError
	}
	return r
}

func (v *visit) serveStatic() error {
	name := v.r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return errNotVisible
	}
	// The address carries a hash of the content.
	v.w.Header().Set("Cache-Control", "public, max-age=86400")
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// number groups the digits of a count.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return number(n) + " " + many
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "under a minute"
	case d < time.Hour:
		return fmt.Sprintf("%d min", d.Round(time.Minute)/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	}
	return fmt.Sprintf("%d days", d.Round(day)/day)
}

func relative(t time.Time) string {
	switch age := clock.Since(t); {
	case age < 0:
		return "in " + span(-age)
	case age < time.Minute:
		return "just now"
	default:
		return span(age) + " ago"
	}
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func words(identifier string) string { return strings.ReplaceAll(identifier, "_", " ") }

func laneName(lane desk.Lane) string {
	if lane == desk.OperatorApprove {
		return "Approved by a person"
	}
	return "Automatic"
}
