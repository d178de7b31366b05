package attach

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

const (
	lookAgain       = 500 * time.Millisecond // between two looks for a daemon that has gone
	longestPatience = 30 * time.Second       // between two attempts at what keeps failing

	// A restart is no error, so a daemon has this many looks to be back.
	restartLooks = 20
	restartGap   = 50 * time.Millisecond
)

// State is how the editor stands with the daemon.
type State struct {
	Status  string                    `json:"status"` // "connected" or "error"
	Error   string                    `json:"error,omitempty"`
	Gone    bool                      `json:"gone,omitempty"` // the error is only that the daemon has stopped
	URL     string                    `json:"url,omitempty"`  // the daemon's, with no path
	BootID  string                    `json:"boot_id,omitempty"`
	Version string                    `json:"version,omitempty"`
	Summary string                    `json:"summary,omitempty"`
	Compact string                    `json:"compact,omitempty"`
	Servers map[string]control.Server `json:"servers,omitempty"`
}

// Run attaches, and reports the daemon's state until ctx ends.
func (d *Daemon) Run(ctx context.Context) {
	err := d.Start(ctx)
	for patience := lookAgain; ctx.Err() == nil; patience = min(2*patience, longestPatience) {
		if began := time.Now(); err == nil {
			if err = d.follow(ctx); time.Since(began) > longestPatience {
				patience = lookAgain
			}
		}
		if ctx.Err() == nil {
			d.Report(State{Status: "error", Error: err.Error(), Gone: errors.Is(err, errGone)})
			err = d.regain(ctx, patience)
		}
	}
}

// follow returns why it has lost the daemon.
func (d *Daemon) follow(ctx context.Context) error {
	for version, misses := "", 0; ; {
		select {
		case <-d.attached:
		default:
		}
		a := d.attachment()
		client := d.clientOf(a)
		panel, err := client.Panel(ctx, control.PanelQuery{After: version})
		if err == nil && panel.Version == version {
			continue
		}
		var health *control.Health
		if err == nil {
			health, err = client.Health(ctx)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return errors.New("the combiner has stopped answering; :MCPRestart! replaces it")
		} else if errors.Is(err, control.ErrUnreachable) {
			if misses++; misses > restartLooks || ctx.Err() != nil {
				return errGone
			}
			time.Sleep(restartGap)
			continue
		} else if misses = 0; err != nil {
			return err
		} else if health.BootID != a.BootID {
			if err := d.Start(ctx); err != nil {
				return err
			}
		}
		version = panel.Version
		d.Report(State{
			Status: "connected", URL: client.Base(), BootID: health.BootID, Version: health.Version,
			Summary: panel.Summary, Compact: panel.Compact, Servers: health.Servers,
		})
	}
}

var errGone = errors.New("the combiner has stopped")

// regain waits for a reason to try again, and returns how that went. Another daemon,
// or a command of the user's that has attached, is one at once.
func (d *Daemon) regain(ctx context.Context, patience time.Duration) error {
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.attached:
			return nil
		case <-time.After(lookAgain):
		}
		replaced, wanted := false, true
		if a := d.attachment(); a != nil {
			health, err := d.clientOf(a).Health(ctx)
			// After `stop --force` it stays stopped, unless that strands a chat. Nor may one
			// of ours stand in for a foreign daemon, whose rules the chats have been under.
			replaced, wanted = err == nil && health.BootID != a.BootID, err == nil || a.Mode.Counted() && !a.Foreign && d.needed()
		}
		if replaced || wanted && time.Since(began) >= patience {
			return d.Start(ctx)
		}
	}
}

func (d *Daemon) attachment() *control.Attachment {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.current
}

func (d *Daemon) needed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(d.chats)), func(c chat) bool { return c.needsDaemon })
}
