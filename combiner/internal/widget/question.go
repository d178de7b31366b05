package widget

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/chat"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// questionTime is how long a question waits for the user.
const questionTime = 10 * time.Minute

// question is a consent prompt or a server's form, shown by the host page where
// the widget cannot reach it.
type question struct {
	ID     string   `json:"id"`
	Params wire.Raw `json:"params"`
	answer chan wire.Object
}

// pageCaller is the way back to the user during a widget's request.
type pageCaller struct{ *session }

func (pageCaller) Notify(string, wire.Object) {}

func (c pageCaller) Ask(ctx context.Context, method string, params wire.Object) (wire.Object, error) {
	if method != wire.Elicit {
		return nil, chat.ErrNotAsked
	}
	ctx, cancel := context.WithTimeoutCause(ctx, questionTime, errors.New("the user has not answered in the widget's page"))
	defer cancel()
	q := &question{rand.Text(), params.Raw(), make(chan wire.Object, 1)}
	c.editQuestions(func(open []*question) []*question { return append(open, q) })
	defer c.editQuestions(func(open []*question) []*question {
		return slices.DeleteFunc(open, func(other *question) bool { return other == q })
	})
	for {
		c.mu.Lock()
		changed, open := c.changed, c.state.Status == Open
		c.mu.Unlock()
		if !open {
			return wire.Object{}.With("action", wire.String("cancel")), nil
		}
		select {
		case answer := <-q.answer:
			return answer, nil
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *session) editQuestions(edit func([]*question) []*question) {
	s.update(func() {
		s.questions = edit(s.questions)
		s.publishLocked("questions", wire.Marshal(s.questions))
	})
}

// answerQuestion passes over an answer to one that is no longer open.
func (s *session) answerQuestion(params wire.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.questions {
		if q.ID == params.Get("id").Text() && len(q.answer) == 0 {
			q.answer <- params.Get("answer").Object()
		}
	}
}
