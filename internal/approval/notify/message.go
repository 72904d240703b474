package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// maxSlackLine keeps a whole message under the 4,000 characters that Slack advises.
const maxSlackLine = 700

// payload is a webhook's body, as docs/api.md describes it.
type payload struct {
	ID         string      `json:"id"`
	Event      string      `json:"event"`
	Hook       string      `json:"hook"`
	At         time.Time   `json:"at"`
	Message    string      `json:"message,omitempty"`
	Target     string      `json:"target"`
	Repo       string      `json:"repo,omitempty"`
	Number     int         `json:"number,omitempty"`
	Head       string      `json:"head,omitempty"`
	Base       string      `json:"base,omitempty"`
	Title      string      `json:"title"`
	URL        string      `json:"url,omitempty"`
	Reason     reason.Code `json:"reason"`
	Text       string      `json:"text"`
	Approval   string      `json:"approval,omitempty"`
	DetailsURL string      `json:"details_url,omitempty"`
	Landed     []string    `json:"landed,omitempty"`
}

func payloadOf(note hooks.Notification, detailsURL string) payload {
	e, t := note.Event, note.Event.Target
	return payload{
		ID: note.ID, Event: e.On, Hook: note.Hook, At: note.At, Message: note.Message,
		Target: t.String(), Repo: t.Repo, Number: t.Number, Head: t.Head, Base: t.Base,
		Title: e.Title, URL: e.URL, Reason: e.Reason, Text: e.Text, Approval: e.Approval, DetailsURL: detailsURL, Landed: e.Landed,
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
	headline := strings.ReplaceAll(p.Event, "_", " ") + ": " + p.Target + " " + p.Title
	for _, line := range []string{headline, p.Message, p.Reason.Line(text.Clip(p.Text, maxSlackLine-100)), p.URL, p.DetailsURL} {
		if line != "" {
			lines = append(lines, slackEscapes.Replace(text.Clip(text.Plain(line), maxSlackLine)))
		}
	}
	return strings.Join(lines, "\n")
}
