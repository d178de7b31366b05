package widget

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// What is kept of a session's activity. Each kind has its own bound, so that a
// widget that polls cannot push out what the user has said.
const (
	MaxMessages   = 50
	MaxCalls      = 100
	MaxImages     = 4
	MaxImageBytes = 1 << 20
	MaxTextBytes  = 8 << 10 // of a message; a context may have twice that

	maxArgumentBytes = 500
	maxURIBytes      = 2 << 10
)

// Message is something that a widget has said for the model to read.
type Message struct {
	Kind  string `json:"kind"` // "message", "intent", "notice", "link" or "download"
	Text  string `json:"text"`
	Times int    `json:"times,omitempty"` // if more than once
}

// Call is a widget's call to a tool. Its result was for the widget alone.
type Call struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments,omitempty"` // JSON, shortened
	Outcome   string `json:"outcome"`             // "ok", "failed" or "running"
	Times     int    `json:"times,omitempty"`
}

// activity is what has happened in a widget.
type activity struct {
	messages []Message
	calls    []Call
	running  []Call
	context  string
	dropped  int

	images, contextImages []wire.Raw
}

func (a *activity) addMessage(kind, text string, images []wire.Raw) {
	m := Message{Kind: kind, Text: plain.Ends(text, MaxTextBytes)}
	a.images = append(a.images, images...)
	a.images = slices.Delete(a.images, 0, max(0, len(a.images)-MaxImages))
	if last := len(a.messages) - 1; last >= 0 && a.messages[last].Kind == m.Kind && a.messages[last].Text == m.Text {
		a.messages[last].Times = max(a.messages[last].Times, 1) + 1
	} else {
		a.messages = appendBounded(a.messages, m, MaxMessages, &a.dropped)
	}
}

// beginCall notes a call as running, until ended is called. Repeats are folded
// into one, which takes the place of the latest.
func (a *activity) beginCall(tool string, arguments wire.Raw) (ended func(failed bool)) {
	c := Call{Tool: plain.Start(tool, maxArgumentBytes), Outcome: "running"}
	if len(arguments.Object()) > 0 {
		c.Arguments = plain.Ends(string(arguments), maxArgumentBytes)
	}
	a.running = append(a.running, c)
	return func(failed bool) {
		i := slices.Index(a.running, c)
		a.running = slices.Delete(a.running, i, i+1)
		c.Outcome = map[bool]string{false: "ok", true: "failed"}[failed]
		if i := slices.IndexFunc(a.calls, func(old Call) bool { old.Times = 0; return old == c }); i >= 0 {
			c.Times = max(a.calls[i].Times, 1) + 1
			a.calls = slices.Delete(a.calls, i, i+1)
		}
		a.calls = appendBounded(a.calls, c, MaxCalls, &a.dropped)
	}
}

// setContext replaces the one before.
func (a *activity) setContext(params wire.Object) {
	text, images := readContent(params.Get("content"))
	if structured := params.Get("structuredContent"); structured.Kind() == '{' {
		text = strings.TrimSpace(text + "\n" + string(structured))
	}
	a.context, a.contextImages = plain.Ends(text, 2*MaxTextBytes), images
}

func appendBounded[T any](list []T, item T, limit int, dropped *int) []T {
	if len(list) == limit {
		list = slices.Delete(list, 0, 1)
		*dropped++
	}
	return append(list, item)
}

// readContent returns the text and the images of one content block or a list of
// them. Images are built anew, lest a malformed one spoil the result that it joins.
func readContent(content wire.Raw) (_ string, images []wire.Raw) {
	blocks := content.Objects()
	if content.Kind() == '{' {
		blocks = []wire.Object{content.Object()}
	}
	var lines []string
	for _, block := range blocks {
		switch kind := block.Get("type").Text(); kind {
		case "text":
			lines = append(lines, block.Get("text").Text())
		case "resource":
			lines = append(lines, strings.TrimSpace("["+block.At("resource", "uri").Text()+"]\n"+block.At("resource", "text").Text()))
		case "resource_link":
			lines = append(lines, "["+block.Get("uri").Text()+"]")
		default:
			if image := readImage(block); image != nil && len(images) < MaxImages {
				lines, images = append(lines, "[image]"), append(images, image)
			} else {
				lines = append(lines, "["+plain.Start(kind, 20)+" left out]")
			}
		}
	}
	return strings.Join(lines, "\n"), images
}

// readImage returns nil unless block is an image of a kind that models take.
func readImage(block wire.Object) wire.Raw {
	if block.Get("type").Text() != "image" || len(block.Get("data")) > MaxImageBytes {
		return nil
	}
	data, err := base64.StdEncoding.DecodeString(block.Get("data").Text())
	media := http.DetectContentType(data)
	if err != nil || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, media) {
		return nil
	}
	return wire.Object{}.With("type", wire.String("image")).With("data", wire.Marshal(data)).With("mimeType", wire.String(media)).Raw()
}
