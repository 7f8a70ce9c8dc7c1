package teams

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// chat is a fake of one service's webhooks. It keeps what a reader of each channel would see.
type chat struct {
	*httptest.Server
	mu    sync.Mutex
	shown map[string][]string
	last  map[string]time.Time
	// throttled counts the calls that came too fast.
	throttled int
}

// startChat serves a channel at every path. read returns a payload as it is displayed, or why it is refused.
func startChat(t *testing.T, interval time.Duration, success int, read func([]byte) (string, error)) *chat {
	c := &chat{shown: map[string][]string{}, last: map[string]time.Time{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch shown, err := read(payload); {
		case r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || err != nil:
			t.Errorf("refused %s %s: %v", r.Method, payload, err)
			http.Error(w, "invalid_payload", http.StatusBadRequest)
		case time.Since(c.last[r.URL.Path]) < interval:
			c.throttled++
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			c.shown[r.URL.Path], c.last[r.URL.Path] = append(c.shown[r.URL.Path], shown), time.Now()
			w.WriteHeader(success)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *chat) channel(path string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.shown[path], "\n")
}

// await waits until a channel has shown a text that many times.
func (c *chat) await(t *testing.T, path, text string, times int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if shown := c.channel(path); strings.Count(shown, text) < times {
			return fmt.Errorf("want %q %d times in:\n%s", text, times, shown)
		}
		return nil
	})
}

var slackControl = regexp.MustCompile(`<([^>]*)>`)

// readSlack follows Slack's pages on incoming webhooks, blocks and formatting: at most 50 blocks of
// 3,000 characters, and whatever stands in angle brackets is a date, a mention or a link.
func readSlack(payload []byte) (string, error) {
	type text struct{ Type, Text string }
	var message struct {
		Text   string
		Blocks []struct {
			Type     string
			Text     text
			Elements []text
		}
	}
	if err := json.Unmarshal(payload, &message); err != nil || message.Text == "" || len(message.Blocks) > 50 || slackControl.MatchString(message.Text) {
		return "", fmt.Errorf("no text, a control sequence in it or too many blocks: %w", err)
	}
	var lines []string
	for _, block := range message.Blocks {
		texts := map[string][]text{"section": {block.Text}, "context": block.Elements}[block.Type]
		if len(texts) == 0 {
			return "", fmt.Errorf("a block of type %q without text", block.Type)
		}
		for _, text := range texts {
			if length := utf8.RuneCountInString(text.Text); length == 0 || length > 3000 || text.Type != "mrkdwn" && text.Type != "plain_text" {
				return "", fmt.Errorf("a text of type %q and length %d", text.Type, length)
			}
			if text.Type == "mrkdwn" {
				text.Text = strings.NewReplacer("*", "", "`", "").Replace(text.Text)
			}
			lines = append(lines, html.UnescapeString(slackControl.ReplaceAllStringFunc(text.Text, func(control string) string {
				if strings.HasPrefix(control, "<!date^") {
					return "LOCAL-TIME"
				}
				return "MENTION-OR-LINK"
			})))
		}
	}
	return strings.Join(lines, "\n"), nil
}

var (
	cardFunction = regexp.MustCompile(`\{\{(DATE|TIME)\([^)]*\)\}\}`)
	markdownLink = regexp.MustCompile(`\[[^\]]*\]\([^)]*\)`)
)

// readTeams follows Microsoft's pages on incoming webhooks and on Adaptive Cards: at most 28 KB, a
// card as an attachment, and Markdown only in a TextBlock. Date functions too are reported to work only there.
func readTeams(payload []byte) (string, error) {
	var message struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Type, Version string
				Body          []struct {
					Type, Text string
					Inlines    []struct{ Type, Text string }
				}
			}
		}
	}
	if err := json.Unmarshal(payload, &message); err != nil || len(payload) > 28_000 || message.Type != "message" || len(message.Attachments) == 0 {
		return "", fmt.Errorf("too large, or no message with attachments: %w", err)
	}
	var lines []string
	for _, attachment := range message.Attachments {
		card := attachment.Content
		if attachment.ContentType != "application/vnd.microsoft.card.adaptive" || card.Type != "AdaptiveCard" || !slices.Contains([]string{"1.2", "1.3", "1.4", "1.5"}, card.Version) {
			return "", fmt.Errorf("a card of type %q and version %q", card.Type, card.Version)
		}
		for _, element := range card.Body {
			line := cardFunction.ReplaceAllString(markdownLink.ReplaceAllString(element.Text, "MENTION-OR-LINK"), "LOCAL-TIME")
			for _, run := range element.Inlines {
				if element.Type != "RichTextBlock" || run.Type != "TextRun" {
					return "", fmt.Errorf("a %q in a %q", run.Type, element.Type)
				}
				line += run.Text
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n"), nil
}
