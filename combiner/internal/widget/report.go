package widget

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// How many bytes of messages a summary and a whole report may give the model; of calls, a quarter of that.
const summaryBytes, reportBytes = 10 << 10, 48 << 10

// Overview is a session as combiner__ui_sessions lists it.
type Overview struct {
	control.WidgetLink
	Status   Status    `json:"status"`
	Server   string    `json:"server"`
	Tool     string    `json:"tool,omitempty"`
	Resource string    `json:"resource"`
	Began    time.Time `json:"began"`
	Messages int       `json:"messages"`
	Calls    int       `json:"calls"`
}

// Report is what the model is told of a session.
type Report struct {
	control.WidgetLink
	Status   Status    `json:"status"`
	Note     string    `json:"note"`
	Messages []Message `json:"messages"`
	Context  string    `json:"context,omitempty"`
	Calls    []Call    `json:"calls"`
	Omitted  int       `json:"omitted,omitempty"` // earlier messages and calls
}

// Sessions returns a chat's sessions, the newest first.
func (h *Host) Sessions(id chat.ID) []Overview {
	all := []Overview{}
	for _, s := range h.find(func(s *session) bool { return s.chat == id }) {
		s.mu.Lock()
		o := Overview{s.link, s.state.Status, s.Server, "", s.Published, s.began.UTC().Truncate(time.Second), len(s.activity.messages), len(s.activity.calls)}
		s.mu.Unlock()
		if s.Tool != nil {
			o.Tool = s.Tool.Published
		}
		all = append(all, o)
	}
	return all
}

// Report returns the report of one of a chat's sessions, or with name "" of its
// newest, and the images that go with that.
func (h *Host) Report(id chat.ID, name string) (*Report, []wire.Raw, error) {
	found := h.find(func(s *session) bool {
		if id.Call != 0 { // no chat lasts to tie the two calls together, but the URL does
			return s.chat.Call != 0 && sameSecret(name, s.link.URL)
		}
		return s.chat == id && (name == "" || name == s.link.Session || name == s.link.URL)
	})
	switch {
	case len(found) > 0:
		report, images := found[0].report(reportBytes)
		return report, images, nil
	case id.Call != 0:
		return nil, nil, errors.New("this request belongs to no lasting chat, so give an open widget's whole URL as the session")
	}
	return nil, nil, errors.New("this chat has no such widget session; combiner__ui_sessions lists them")
}

func (s *session) report(budget int) (_ *Report, images []wire.Raw) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.activity
	r := &Report{WidgetLink: s.link, Status: s.state.Status, Context: a.context}
	r.Messages = newest(a.messages, budget, func(m Message) int { return len(m.Text) })
	calls := slices.Concat(a.calls, a.running)
	r.Calls = newest(calls, budget/4, func(c Call) int { return len(c.Tool) + len(c.Arguments) })
	r.Omitted = a.dropped + len(a.messages) - len(r.Messages) + len(calls) - len(r.Calls)
	switch {
	case s.state.ByWidget:
		r.Note = "The widget has closed itself."
	case r.Status == Done:
		r.Note = "The user has worked in the widget and pressed Done."
	case r.Status == Cancelled:
		r.Note = "The user has closed the widget with Cancel. Calls that it made are not undone."
	case !s.attached:
		r.Note = "The user has not opened the widget so far. You can give them its URL."
	case !s.left.IsZero():
		r.Note = "The user has closed the widget's page without pressing Done."
	default:
		r.Note = "The user has not finished with the widget."
	}
	return r, slices.Concat(a.images, a.contextImages)
}

// newest returns a copy of the last items that fit in budget.
func newest[T any](items []T, budget int, size func(T) int) []T {
	const overhead = 50
	first := len(items)
	for ; first > 0 && budget >= size(items[first-1]); first-- {
		budget -= size(items[first-1]) + overhead
	}
	return append([]T{}, items[first:]...)
}

// summarize returns a result with the session's report added wherever a client
// may look: some show their model only the text, others only the structured content.
func (s *session) summarize(result wire.Object) wire.Object {
	r, images := s.report(summaryBytes)
	if more := r.Status == Open || r.Omitted > 0; more && s.chat.Call == 0 {
		r.Note += " combiner__ui_messages tells more later."
	} else if more {
		r.Note += " combiner__ui_messages, with that URL as the session, tells more later."
	}
	result = wire.AddText(result, r.text(), images...)
	if content := result.Get("structuredContent"); content.Kind() == '{' {
		result = result.With("structuredContent", content.Object().WithDefault(catalog.SummaryMember, wire.Marshal(r)).Raw())
	}
	return result.With("_meta", result.Get("_meta").Object().With(control.UIKey, wire.Marshal(s.link)).Raw())
}

// text gives each of the widget's words on a line that we have begun, so that none can pass for ours.
func (r *Report) text() string {
	lines := []string{fmt.Sprintf("[Widget %s] %s", r.Session, r.Note), "URL: " + r.URL}
	add := func(times int, format string, args ...any) {
		line := "- " + strings.ReplaceAll(plain.Text(fmt.Sprintf(format, args...)), "\n", "\n  ")
		if times > 0 {
			line += fmt.Sprintf(" (%d times)", times)
		}
		lines = append(lines, line)
	}
	if r.Omitted > 0 {
		add(0, "%d earlier messages and calls are left out", r.Omitted)
	}
	for _, c := range r.Calls {
		add(c.Times, "call: %s, %s", strings.TrimSpace(c.Tool+" "+c.Arguments), c.Outcome)
	}
	for _, m := range r.Messages {
		add(m.Times, "%s: %s", m.Kind, m.Text)
	}
	if r.Context != "" {
		add(0, "context: %s", r.Context)
	}
	return strings.Join(lines, "\n")
}
