package editor

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
)

// tier groups tools for auto_approve.
type tier string

const (
	read     tier = "read"
	navigate tier = "navigate"
	write    tier = "write"
)

// policy is the user's settings and working directory, as they are when a call arrives.
type policy struct {
	Cwd        string   `msgpack:"cwd"`
	Everything bool     `msgpack:"everything"` // an auto_approve is true
	Rules      []string `msgpack:"rules"`      // "tier:NAME", or globs of tool names
	Functions  bool     `msgpack:"functions"`  // an auto_approve is a function
}

var errDenied = errors.New("the user denied this in the editor; do not try it again unless they ask")

// admit returns nil if the call's chat may use this editor at all.
func (c *call) admit() error {
	if c.caller.Bound || c.policy.Everything {
		return nil
	}
	decided := func() (bool, error) {
		admitted, wait := c.chats.standing(c.caller.Chat, time.Now())
		if !admitted && wait > 0 {
			return true, fmt.Errorf("the user refused access to this editor, and will not be asked again for %s", wait.Round(time.Second))
		}
		return admitted, nil
	}
	if done, err := decided(); done {
		return err
	}
	return c.withScreen(func() error {
		if done, err := decided(); done { // by the answer to another of the chat's calls
			return err
		}
		answer, err := c.ask(c.admissionPrompt())
		if err != nil {
			return err
		}
		if c.chats.decide(c.caller.Chat, answer.Accepted, time.Now()); !answer.Accepted {
			return errors.New("the user refused this chat access to the editor")
		}
		return nil
	})
}

// permit returns nil if the call may touch the given places, asking the user where
// the settings do not cover it. A place is a resolved path, or from [buffer.place].
func (c *call) permit(places ...string) error {
	covered, err := c.covered()
	if err != nil {
		return err
	}
	return c.confirm(!covered, places)
}

// permitEdit is permit for an edit, which the user approves in a diff. Outside the
// project a prompt comes first, as even a failed edit tells what the text holds.
func (c *call) permitEdit(place string) (review bool, _ error) {
	covered, err := c.covered()
	if err != nil {
		return false, err
	}
	return !covered || c.isOutside(place), c.confirm(false, []string{place})
}

// confirm prompts the user if told to, or if a place is outside the project.
func (c *call) confirm(always bool, places []string) error {
	needed := func() bool { return always || slices.ContainsFunc(places, c.isOutside) }
	if !needed() {
		return nil
	}
	return c.withScreen(func() error {
		if !needed() {
			return nil
		}
		answer, err := c.ask(c.callPrompt(places))
		if err != nil {
			return err
		} else if !answer.Accepted {
			return errDenied
		}
		for _, place := range places {
			if filepath.IsAbs(place) && disk.ResolveParent(place) != place {
				return fmt.Errorf("%s came to lead elsewhere while the user was being asked", place)
			} else if c.tier != write {
				c.chats.grant(c.caller.Chat, place)
			}
		}
		return nil
	})
}

// isOutside reports whether a place needs the user's word, whatever the tool.
func (c *call) isOutside(place string) bool {
	inside := place == "" || disk.Within(c.project, place)
	return !inside && !c.policy.Everything && (c.tier == write || !c.chats.isGranted(c.caller.Chat, place))
}

// covered reports whether auto_approve lets this call run inside the project.
func (c *call) covered() (bool, error) {
	if c.policy.Everything || slices.ContainsFunc(c.policy.Rules, c.matches) {
		return true, nil
	} else if !c.policy.Functions {
		return false, nil
	}
	return c.query[bool]("dispatch.approves", c.name, string(c.arguments), map[string]any{
		"tier": string(c.tier), "client": c.caller.Client, "bound": c.caller.Bound,
	})
}

func (c *call) matches(rule string) bool {
	bare, _ := path.Match(rule, c.name)
	published, _ := path.Match(rule, control.EditorServer+"_"+c.name)
	return bare || published || rule == "*" || rule == "tier:"+string(c.tier)
}
