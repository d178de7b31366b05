package door

import (
	"errors"
	"strconv"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// question is a daemon's request that the client has not answered. Each session
// counts from one, so the client sees ids of ours: an answer that comes after a
// restart must not pass for the answer to another question.
type question struct {
	from *link
	id   wire.Raw
}

// ask passes a daemon's request to the client.
func (d *door) ask(from *link, m *wire.Message) {
	d.mu.Lock()
	d.lastAsked++
	id, closed := strconv.FormatInt(d.lastAsked, 10), d.closed
	d.questions[id] = question{from, m.ID}
	d.mu.Unlock()
	if m.ID = wire.Raw(id); closed {
		d.declineQuestions()
	} else {
		d.write(m.Text().Bytes())
	}
}

// answer passes the client's response to the daemon that asked.
func (d *door) answer(m *wire.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q, open := d.questions[string(m.ID)]; open {
		delete(d.questions, string(m.ID))
		m.ID = q.id
		d.notify(q.from, m.Text().Bytes())
	}
}

// withdraw tells the client that the questions which match need no answer.
func (d *door) withdraw(matches func(question) bool) {
	for id := range d.takeQuestions(matches) {
		d.write((&wire.Message{Method: wire.Cancelled, Params: wire.Object{}.With("requestId", wire.Raw(id))}).Text().Bytes())
	}
}

// declineQuestions answers for a client whose input has ended.
func (d *door) declineQuestions() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	for _, q := range d.takeQuestions(func(question) bool { return true }) {
		d.notify(q.from, failure(q.id, errors.New("the client has gone")))
	}
}

func (d *door) takeQuestions(matches func(question) bool) map[string]question {
	d.mu.Lock()
	defer d.mu.Unlock()
	taken := map[string]question{}
	for id, q := range d.questions {
		if matches(q) {
			taken[id] = q
			delete(d.questions, id)
		}
	}
	return taken
}
