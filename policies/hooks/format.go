package hooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	// maxNotes keeps a message within Slack's 50 blocks, and largestMessage within the 28 KB of Teams.
	maxNotes       = 20
	largestMessage = 24 << 10
	// maxSlackText is the most characters in one of Slack's blocks.
	maxSlackText = 3000
)

// Bundle returns the body of one ready-made message for the first count of the messages, which go to one channel.
func Bundle(format v1alpha1.HookFormat, messages []Message) (body string, count int) {
	var notes []note
	for _, m := range messages[:min(len(messages), maxNotes)] {
		notes = append(notes, m.note)
	}
	for count = len(notes); ; count-- {
		if body = readyMade(format, messages[0].Cluster, notes[:count]); len(body) <= largestMessage || count == 1 {
			return body, count
		}
	}
}

// readyMade writes notes for a chat service.
func readyMade(format v1alpha1.HookFormat, cluster string, notes []note) string {
	footer := "turndown"
	if cluster != "" {
		footer += " on cluster " + text.Cut(text.Plain(cluster), maxDetail)
	}
	// Both are made of strings and structs, which always encode.
	var encoded []byte
	if format == v1alpha1.HookFormatTeams {
		encoded, _ = json.Marshal(forTeams(notes, footer))
	} else {
		encoded, _ = json.Marshal(forSlack(notes, footer))
	}
	return string(encoded)
}

type slackMessage struct {
	// Text is what a notification shows.
	Text   string       `json:"text"`
	Mrkdwn bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim stops Slack from making links of names that look like hosts.
	Verbatim bool `json:"verbatim,omitempty"`
}

// escapeSlack disarms links and mentions, such as <!channel>.
var escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

func forSlack(notes []note, footer string) slackMessage {
	var message slackMessage
	var lines []string
	for _, n := range notes {
		lines = append(lines, escapeSlack(n.plain()))
		message.Blocks = append(message.Blocks, slackBlock{Type: "section", Text: slackHeadline(n)})
		if len(n.details) > 0 {
			message.Blocks = append(message.Blocks, slackBlock{Type: "section", Text: slackPlain(strings.Join(n.details, "\n"))})
		}
	}
	message.Text = strings.Join(lines, "\n")
	message.Blocks = append(message.Blocks, slackBlock{Type: "context", Elements: []slackText{slackPlain(footer)}})
	return message
}

func slackHeadline(n note) slackText {
	line := "*" + escapeSlack(n.headline) + "*"
	if !n.at.IsZero() {
		line += fmt.Sprintf(", at <!date^%d^{time}|%s>", n.at.Unix(), inUTC(n.at))
	}
	if n.command != "" {
		line += "\n" + commandLabel + "`" + n.command + "`"
	}
	if n.link != "" {
		line += "\n<" + escapeSlack(n.link) + "|" + linkLabel + ">"
	}
	return slackText{Type: "mrkdwn", Text: line, Verbatim: true}
}

func slackPlain(s string) slackText {
	return slackText{Type: "plain_text", Text: text.Cut(escapeSlack(s), maxSlackText)}
}

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string    `json:"contentType"`
	Content     teamsCard `json:"content"`
}

type teamsCard struct {
	Schema  string           `json:"$schema"`
	Type    string           `json:"type"`
	Version string           `json:"version"`
	Body    []teamsParagraph `json:"body"`
}

// A teamsParagraph is a TextBlock for our own words, a RichTextBlock, which reads no Markdown, for anyone's, or an ActionSet.
type teamsParagraph struct {
	Type    string        `json:"type"`
	Text    string        `json:"text,omitempty"`
	Weight  string        `json:"weight,omitempty"`
	Wrap    bool          `json:"wrap,omitempty"`
	Inlines []teamsRun    `json:"inlines,omitempty"`
	Actions []teamsAction `json:"actions,omitempty"`
}

type teamsAction struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

type teamsRun struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	FontType string `json:"fontType,omitempty"`
	IsSubtle bool   `json:"isSubtle,omitempty"`
}

// escapeTeams disarms the card's functions, such as {{DATE(…)}}.
func escapeTeams(s string) string {
	for strings.Contains(s, "{{") {
		s = strings.ReplaceAll(s, "{{", "{ {")
	}
	return s
}

func paragraph(runs ...teamsRun) teamsParagraph {
	for i := range runs {
		runs[i].Type = "TextRun"
	}
	return teamsParagraph{Type: "RichTextBlock", Inlines: runs}
}

func forTeams(notes []note, footer string) teamsMessage {
	card := teamsCard{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2"}
	for _, n := range notes {
		card.Body = append(card.Body, teamsParagraphs(n)...)
	}
	card.Body = append(card.Body, paragraph(teamsRun{Text: escapeTeams(footer), IsSubtle: true}))
	return teamsMessage{"message", []teamsAttachment{{"application/vnd.microsoft.card.adaptive", card}}}
}

func teamsParagraphs(n note) []teamsParagraph {
	// Teams fills in TIME only in a TextBlock.
	headline := teamsParagraph{Type: "TextBlock", Text: n.headline, Weight: "bolder", Wrap: true}
	if !n.at.IsZero() {
		headline.Text += ", at {{TIME(" + n.at.UTC().Format(time.RFC3339) + ")}}"
	}
	paragraphs := []teamsParagraph{headline}
	for _, detail := range n.details {
		paragraphs = append(paragraphs, paragraph(teamsRun{Text: escapeTeams(detail)}))
	}
	if n.command != "" {
		paragraphs = append(paragraphs, paragraph(teamsRun{Text: commandLabel}, teamsRun{Text: n.command, FontType: "monospace"}))
	}
	if n.link != "" {
		paragraphs = append(paragraphs, teamsParagraph{Type: "ActionSet", Actions: []teamsAction{{"Action.OpenUrl", linkLabel, n.link}}})
	}
	return paragraphs
}
