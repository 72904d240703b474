package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	// These keep a whole message under the 4,000 characters that Slack advises.
	maxSlackLine, maxSlackItems, maxSlackTitle = 700, 10, 80
	// maxItems bounds a release's message, and maxDigestItems each half of a digest.
	maxItems, maxDigestItems = 1000, maxSlackItems / 2

	inboxPage = "/"
)

// payload is a webhook's body, as docs/api.md describes it.
type payload struct {
	ID         string       `json:"id"`
	Event      string       `json:"event"`
	Hook       string       `json:"hook"`
	At         time.Time    `json:"at"`
	Message    string       `json:"message,omitempty"`
	Target     string       `json:"target"`
	Repo       string       `json:"repo,omitempty"`
	Number     int          `json:"number,omitempty"`
	Head       string       `json:"head,omitempty"`
	Base       string       `json:"base,omitempty"`
	Title      string       `json:"title"`
	URL        string       `json:"url,omitempty"`
	Reason     reason.Code  `json:"reason"`
	Text       string       `json:"text"`
	Approval   string       `json:"approval,omitempty"`
	DetailsURL string       `json:"details_url,omitempty"`
	Landed     []string     `json:"landed,omitempty"`
	Items      []hooks.Item `json:"items,omitempty"`
	More       int          `json:"more,omitempty"`
	// StuckURL is a digest's second link.
	StuckURL string `json:"stuck_url,omitempty"`
}

func payloadOf(note hooks.Notification, links []string) payload {
	links = append(links, "", "")
	e, t := note.Event, note.Event.Target
	return payload{
		ID: note.ID, Event: e.On, Hook: note.Hook, At: note.At, Message: note.Message,
		Target: t.String(), Repo: t.Repo, Number: t.Number, Head: t.Head, Base: t.Base,
		Title: e.Title, URL: e.URL, Reason: e.Reason, Text: e.Text, Approval: e.Approval, DetailsURL: links[0], StuckURL: links[1],
		Landed: e.Landed, Items: note.Items, More: note.More,
	}
}

func encode(target config.Target, p payload) (body []byte, header http.Header, err error) {
	header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"approvebot"}}
	if target.Type == config.TargetSlack {
		body, err = json.Marshal(slackMessage{Text: slackText(p)})
		return body, header, err
	}
	body, err = json.Marshal(p)
	mac := hmac.New(sha256.New, []byte(target.Secret))
	mac.Write(body)
	header.Set("X-Approvebot-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	header.Set("X-Approvebot-Delivery", p.ID)
	header.Set("X-Approvebot-Event", p.Event)
	return body, header, err
}

// slackMessage spells out each false, to turn off markup, mentions and previews whatever Slack's defaults are.
type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// Slack's mentions and disguised links are all written between angle brackets.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackText(p payload) string {
	var lines []string
	headline := strings.ReplaceAll(p.Event, "_", " ") + ": " + strings.TrimSpace(p.Target+" "+p.Title)
	for _, line := range slices.Concat([]string{headline, p.Message}, slackBody(p), []string{p.URL, p.DetailsURL, p.StuckURL}) {
		if line != "" {
			lines = append(lines, slackEscapes.Replace(text.Clip(text.Plain(line), maxSlackLine)))
		}
	}
	return strings.Join(lines, "\n")
}

func slackBody(p payload) (lines []string) {
	if len(p.Items) == 0 {
		return []string{p.Reason.Line(text.Clip(p.Text, maxSlackLine-100))}
	}
	for _, item := range p.Items[:min(len(p.Items), maxSlackItems)] {
		why := string(item.Reason)
		if item.Stuck {
			why = "stuck: " + why
		}
		lines = append(lines, fmt.Sprintf("• %s %s (%s) %s", item.Target, text.Clip(item.Title, maxSlackTitle), why, item.URL))
	}
	if more := len(p.Items) - len(lines) + p.More; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
