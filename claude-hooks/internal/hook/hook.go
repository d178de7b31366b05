// Package hook serves Claude Code's SessionStart and SessionEnd.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/claude-hooks/internal/relay"
	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

const (
	client = "claude"
	// tokenVariable names the chat, in the place of the session's id.
	tokenVariable = "MCP_COMBINER_CC_TOKEN"

	// startTime is more than `start` waits for a daemon, and less than hooks.json gives us.
	startTime = 75 * time.Second
	// claimTime leaves Claude Code time to try a connection again.
	claimTime = 5 * time.Second
	// listTime is for it to hear of its tools. It begins to listen a second after it has connected.
	listTime = 1500 * time.Millisecond
	// endTime is within the 1.5 s that Claude Code allows at exit. The reference
	// would end with the process anyway, a little later.
	endTime = time.Second
)

// event is what Claude Code writes to a hook.
type event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	Reason  string `json:"reason"` // of an end
}

// reply is what it reads back.
type reply struct {
	ForModel *forModel `json:"hookSpecificOutput,omitempty"`
	ForUser  string    `json:"systemMessage,omitempty"`
}

type forModel struct {
	Event string `json:"hookEventName"`
	Text  string `json:"additionalContext"`
}

// Run serves the event in input. A failure is told to the user, and is no error:
// Claude Code is to start regardless.
func Run(ctx context.Context, input io.Reader, output io.Writer) error {
	var answer reply
	attachment, err := serve(ctx, input)
	switch {
	case err != nil:
		answer.ForUser = "mcp-combiner: " + strings.Join(strings.Fields(err.Error()), " ") + " (then start Claude Code anew)"
	case attachment == nil:
		return nil
	default:
		answer.ForModel = &forModel{"SessionStart", attachment.Instructions}
		if len(attachment.Warnings) > 0 {
			answer.ForUser = "mcp-combiner: " + strings.Join(attachment.Warnings, "\nmcp-combiner: ")
		}
	}
	return json.NewEncoder(output).Encode(answer)
}

func serve(ctx context.Context, input io.Reader) (*control.Attachment, error) {
	var e event
	if err := json.NewDecoder(input).Decode(&e); err != nil {
		return nil, fmt.Errorf("the hook's input is not Claude Code's JSON (%w); `mcp-combiner install claude` sets it up", err)
	}
	pid, _ := strconv.Atoi(os.Getenv("CLAUDE_PID"))
	claude, found := control.FindProcess(pid)
	if !found {
		if claude, found = control.Owner(); !found {
			return nil, errors.New("the hook cannot see the process that runs it; use `mcp-combiner stdio` as a server instead")
		}
	}
	s := session{e, claude, relay.Of(claude), control.Shim{Client: client, PID: claude.PID}}
	switch {
	case e.Name == "SessionStart":
		return s.start(ctx)
	case e.Name == "SessionEnd" && e.Reason != "clear" && e.Reason != "resume": // after those, the process goes on
		s.end(ctx)
	}
	return nil, nil
}

type session struct {
	event
	claude control.Process
	files  relay.Files
	shim   control.Shim
}

func (s session) start(ctx context.Context) (*control.Attachment, error) {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	if record, found := s.files.Record(); found && s.files.Read(relay.Token) != "" {
		return s.carryOn(ctx, record)
	}
	if err := s.files.Prepare(); err != nil {
		return nil, fmt.Errorf("%w; $XDG_STATE_HOME must be a folder of your own", err)
	}
	attachment, err := s.attach(ctx)
	if err != nil {
		_ = s.files.WriteRecord(relay.Record{}) // or the helper would wait in vain
	}
	return attachment, err
}

// carryOn serves /clear, /resume and /compact. Claude Code keeps its connection through
// them, so the chat stays the same. Only a daemon that has died needs starting again.
func (s session) carryOn(ctx context.Context, record relay.Record) (*control.Attachment, error) {
	if record.Foreign {
		if _, err := (&control.Client{BaseURL: record.URL}).Health(ctx); err != nil {
			return nil, fmt.Errorf("the combiner at %s has ended, and its settings were not Claude Code's; start it as before", record.URL)
		}
	}
	attachment, err := s.shim.Start(ctx, "", "")
	if err != nil {
		return nil, err
	}
	if attachment.Mode == control.Launched {
		attachment.Warnings = append(attachment.Warnings, "the combiner had ended, and is running again; if its tools are missing, reconnect in /mcp")
	} else {
		attachment.Warnings = nil // the user has had them
	}
	return attachment, nil
}

func (s session) attach(ctx context.Context) (*control.Attachment, error) {
	bearer := clienttoken.Bearer(os.Getenv)
	if bearer != "" {
		if err := s.files.Write(relay.Bearer, bearer); err != nil {
			return nil, err
		}
	}
	record, id := relay.Record{Chat: strings.TrimSpace(os.Getenv(tokenVariable))}, clienttoken.Clean(s.Session)
	if record.Chat != "" && !clienttoken.Valid(record.Chat) {
		return nil, fmt.Errorf("$%s is not a chat token; make it %s", tokenVariable, clienttoken.Grammar)
	} else if !clienttoken.Valid(relay.Record{}.ChatToken(id)) {
		id = clienttoken.Mint("")
	}
	attachment, err := s.shim.Start(ctx, cmp.Or(s.Dir, os.Getenv("CLAUDE_PROJECT_DIR"), "."), record.ChatToken(id))
	if err != nil {
		return nil, err
	}
	record.URL, record.Foreign = clienttoken.Base(attachment.URL), attachment.Foreign
	if !record.Serves(relay.Endpoint()) {
		attachment.Warnings = append(attachment.Warnings, fmt.Sprintf(
			"the combiner is at %[1]s, where Claude Code does not look; set $%[2]s to %[3]s, with its port in $%[4]sPORT",
			record.URL, control.HostURLVariable, clienttoken.URL(record.URL, ""), control.VariablePrefix(client)))
	}
	if err := s.files.WriteRecord(record); err != nil {
		return nil, err
	}
	if err := s.files.Write(relay.Token, id); err != nil {
		return nil, err
	}
	s.claim(ctx, &control.Client{BaseURL: record.URL, Bearer: bearer}, attachment.Token)
	return attachment, nil
}

// claim gives the chat the connection that Claude Code has made, if the helper could not wait for us.
func (s session) claim(ctx context.Context, daemon *control.Client, token string) {
	ctx, cancel := context.WithTimeout(ctx, claimTime)
	defer cancel()
	if daemon.Claim(ctx, token, s.files.StandIn()) == nil && relay.ConnectsFirst(s.claude.Args()) {
		// The user wants the tools in the first prompt, which waits for nothing but us.
		relay.Await(ctx, func() bool {
			chat, err := daemon.Filter(ctx, token)
			return err != nil || chat.Connected
		})
		time.Sleep(listTime)
	}
}

func (s session) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, endTime)
	defer cancel()
	s.files.Remove()
	_ = s.shim.Stop(ctx) // nobody is left to tell
}
