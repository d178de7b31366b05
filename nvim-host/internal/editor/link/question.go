package link

import (
	"context"
	"errors"
	"time"
)

// Answer is what the user made of a question.
type Answer struct {
	Accepted bool     `msgpack:"accepted"`
	Lines    []string `msgpack:"lines"` // of a review: the proposal as the user left it
	Error    string   `msgpack:"error"` // the question could not be shown
}

// Question is a [Prompt] or a [Review].
type Question interface{ view() string }

// Prompt asks the user to allow or deny something. Its text must be printable.
type Prompt struct {
	Title string   `msgpack:"title"`
	Lines []string `msgpack:"lines"`
}

// Review shows an edit as a diff, which the user may change before accepting it.
type Review struct {
	Client string   `msgpack:"client"` // printable
	Name   string   `msgpack:"name"`   // printable
	Note   string   `msgpack:"note"`   // what the diff cannot show, if anything
	Buffer int      `msgpack:"buffer"` // whose syntax and indentation apply; 0 for none
	Before []string `msgpack:"before"`
	After  []string `msgpack:"after"`
}

func (Prompt) view() string { return "prompt" }
func (Review) view() string { return "review" }

// Ask shows a question and waits for the answer. If ctx ends first, the question
// is taken off the screen. The caller sees to it that there is one at a time.
func (l *Link) Ask(ctx context.Context, question Question) (Answer, error) {
	id, answered, forget := l.expect()
	defer forget()
	_, err := l.Call[any](ctx, Func{Name: "question.ask", Acts: true}, id, question.view(), question)
	if errors.Is(err, ErrUnavailable) {
		return Answer{}, err
	} else if err == nil {
		select {
		case answer := <-answered:
			if answer.Error != "" {
				return Answer{}, errors.New("the user could not be asked: " + answer.Error)
			}
			return answer, nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}

	// This has no deadline: an editor that is held up runs it when it is free.
	select {
	case <-start(func() (any, error) {
		return nil, l.nvim.ExecLua(`require("mcp_companion.editor.question").withdraw(...)`, nil, id)
	}):
	case <-time.After(promptGrace):
	}
	return Answer{}, err
}
