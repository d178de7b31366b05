package editor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/link"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/patch"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/printable"
)

// proposal is an edit that has not been made yet.
type proposal struct {
	place         string
	buffer        int    // 0 for a file that is not open
	note          string // what changes besides the lines
	before, after []string
	// commit makes the edit with these lines, unless the text is no longer before.
	commit func(kept []string) error
}

var errRejected = errors.New("the user rejected the edit, and nothing was changed; do not try it again unless they ask")

// carryOut makes the edit that propose returns, after a review if need be, and
// returns a diff of what the user changed in it. An edit that has to queue is
// proposed when its turn comes, against the text that those before it have left.
func (c *call) carryOut(review bool, propose func() (proposal, error)) (userChanges string, err error) {
	if !review {
		return "", c.holding(c.writing, func() error {
			p, err := propose()
			if err != nil {
				return err
			}
			return p.commit(p.after)
		})
	}
	err = c.withScreen(func() error {
		p, err := propose()
		if err != nil {
			return err
		}
		if patch.Places(p.before, p.after) > maxReviewedPlaces {
			return fmt.Errorf("nothing was changed: a diff for the user has a limit of %d separate changes; make the edit in parts", maxReviewedPlaces)
		}
		kept := p.after
		if p.note != "" || !slices.Equal(p.before, p.after) {
			answer, err := c.ask(link.Review{
				Client: c.client(), Name: printable.Line(c.shortName(p.place)), Note: p.note, Buffer: p.buffer, Before: p.before, After: p.after,
			})
			if err != nil {
				return err
			} else if !answer.Accepted {
				return errRejected
			}
			kept = answer.Lines
		}
		userChanges = shorten(patch.Unified("proposed", "kept", p.after, kept), maxUserChangesRunes)
		if err = c.holding(c.writing, func() error { return p.commit(kept) }); err != nil {
			// The user believes that the edit is made. Failing to tell them changes nothing for the agent.
			_, _ = c.link.Call[any](c.ctx, link.Func{Name: "dispatch.warn"}, "the edit failed: "+err.Error())
		}
		if err != nil && userChanges != "" {
			return fmt.Errorf("%w\nThe user had accepted the edit with these changes of their own; keep them if you try again:\n%s", err, userChanges)
		}
		return err
	})
	return userChanges, err
}

// editable returns all of a buffer that may be edited. If only its file has
// changed, as it does when an agent also has tools of its own, it is read again.
func (c *call) editable(b buffer) (_ buffer, lines []string, _ error) {
	if _, err := c.act[any]("edits.refresh", b.ID); err != nil {
		return b, nil, err
	}
	e, err := c.excerpt(b, 1, 0)
	switch b = e.Buffer; {
	case err != nil:
	case b.Buftype != "" || !b.Modifiable:
		err = fmt.Errorf("%s cannot be edited", b)
	case b.Outdated:
		err = errOutdated(b)
	}
	return b, strings.Split(e.Text, "\n"), err
}

func errOutdated(b buffer) error {
	return fmt.Errorf("nothing was changed: the file of %s has changed on disk since the editor read it; the user has to reload or save it first", b)
}

func errChanged(what any) error {
	return fmt.Errorf("nothing was changed: %s has newer text than this edit was made for; read it again", what)
}

// applied is a buffer just after an edit.
type applied struct {
	Changed bool   `msgpack:"changed"` // by someone else, so that nothing was done
	Buffer  buffer `msgpack:"buffer"`
	Report  report `msgpack:"report"`
}

// apply changes a buffer from before to kept. With a format, it also saves it in that.
func (c *call) apply(b buffer, before, kept []string, save *patch.Format) (applied, error) {
	ever, current := c.knowsBuffer(b)
	hunks := patch.Hunks(before, kept)
	result, err := c.act[applied]("edits.apply", b, hunks, save)
	switch {
	case err != nil:
		return result, err
	case result.Changed:
		return result, errChanged(b)
	case current || !ever && !b.Modified || save != nil:
		c.seeBuffer(result.Buffer) // a chat that knew the text still does
	}
	result.Report.Watched = result.Report.Watched && len(hunks) > 0
	return result, nil
}
