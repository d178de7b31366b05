package editor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/disk"
	"github.com/mcpcombiner/mcp-combiner/nvim-host/internal/editor/link"
)

// call is one tool call or resource read. Only its handler's goroutine uses it.
type call struct {
	*Server
	ctx       context.Context
	session   *mcp.ServerSession
	name      string // of the tool, or the resource's URI
	tier      tier
	arguments json.RawMessage

	caller  control.EditorCaller
	policy  policy
	project string // see [disk.Project]

	// patient is set once the user's time has gone into the call. From then on it
	// waits for an editor that is held up, where a fresh call would fail.
	patient       bool
	progressToken any
	progress      sync.WaitGroup
}

// run admits the call's chat, and then runs handle.
func (c *call) run(ctx context.Context, meta mcp.Meta, handle func() error) (err error) {
	defer c.progress.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.ctx, c.progressToken = ctx, meta["progressToken"]
	if raw, err := json.Marshal(meta[control.CallerKey]); err != nil || json.Unmarshal(raw, &c.caller) != nil {
		c.caller = control.EditorCaller{}
	}

	if c.policy, err = c.query[policy]("dispatch.policy"); err != nil {
		return err
	}
	if c.caller.Bound && c.folder != nil {
		c.policy.Cwd = cmp.Or(c.folder(c.caller.Chat), c.policy.Cwd)
	}
	c.project = disk.Project(c.policy.Cwd)
	if err := c.admit(); err != nil {
		return err
	}
	return handle()
}

// query calls a Lua function that only looks.
func (c *call) query[T any](name string, args ...any) (T, error) {
	return c.persist(func() (T, error) { return c.link.Call[T](c.ctx, link.Func{Name: name}, args...) })
}

// act calls a Lua function that changes something.
func (c *call) act[T any](name string, args ...any) (T, error) {
	return c.persist(func() (T, error) { return c.link.Call[T](c.ctx, link.Func{Name: name, Acts: true}, args...) })
}

func (c *call) persist[T any](try func() (T, error)) (T, error) {
	for {
		if value, err := try(); !c.patient || !errors.Is(err, link.ErrUnavailable) {
			return value, err
		}
	}
}

// ask puts a question to the user. The call must hold the screen.
func (c *call) ask(question link.Question) (link.Answer, error) {
	c.reportProgress()
	defer func() { c.patient = true }()
	return c.persist(func() (link.Answer, error) { return c.link.Ask(c.ctx, question) })
}

// withScreen runs f when the questions of earlier calls have been answered.
func (c *call) withScreen(f func() error) error {
	defer c.waiting.Add(-1)
	if n := c.waiting.Add(1); n > maxWaiting {
		return fmt.Errorf("the limit of %d calls are waiting for the user already", maxWaiting)
	} else if n > 1 {
		c.reportProgress()
		c.patient = true
	}
	return c.holding(c.screen, f)
}

func (c *call) holding(lock chan struct{}, f func() error) error {
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
		return f()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

// reportProgress keeps the client from timing out, from now until the call ends.
func (c *call) reportProgress() {
	token := c.progressToken
	if token == nil {
		return
	}
	c.progressToken = nil
	c.progress.Go(func() {
		for step := 1.0; ; step++ {
			// A failure means that the connection is gone, which ends the call.
			_ = c.session.NotifyProgress(c.ctx, &mcp.ProgressNotificationParams{
				ProgressToken: token, Progress: step, Message: "Waiting for the user in Neovim",
			})
			select {
			case <-time.After(progressEvery):
			case <-c.ctx.Done():
				return
			}
		}
	})
}

// resolve returns where an agent's path leads.
func (c *call) resolve(path string) (string, error) {
	path, err := disk.Absolute(c.policy.Cwd, path)
	if err != nil {
		return "", err
	}
	return disk.Resolve(path), nil
}
