package editor_test

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

func (r *rig) meta() mcp.Meta {
	meta := mcp.Meta{}
	if r.caller != nil {
		meta[control.CallerKey] = *r.caller
	}
	return meta
}

// pending is a call under way.
type pending struct {
	*rig
	cancel func()
	done   chan struct{}
	text   string
	failed bool
}

func (r *rig) begin(request func(context.Context) (text string, failed bool, _ error)) *pending {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &pending{rig: r, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		var err error
		if p.text, p.failed, err = request(ctx); err != nil {
			p.text, p.failed = err.Error(), true
		}
	}()
	return p
}

func (r *rig) call(tool string, arguments object) *pending {
	return r.callWithToken(tool, arguments, nil)
}

func (r *rig) callWithToken(tool string, arguments object, token any) *pending {
	session, params := r.session, &mcp.CallToolParams{Name: tool, Meta: r.meta()}
	if arguments != nil {
		params.Arguments = arguments
	}
	if token != nil {
		params.SetProgressToken(token)
	}
	return r.begin(func(ctx context.Context) (string, bool, error) {
		result, err := session.CallTool(ctx, params)
		if err != nil {
			return "", true, err
		}
		return result.Content[0].(*mcp.TextContent).Text, result.IsError, nil
	})
}

// queue makes a call, and returns once it waits for the user.
func (r *rig) queue(tool string, arguments object) *pending {
	r.Helper()
	p := r.callWithToken(tool, arguments, tool)
	select {
	case <-r.progress:
	case <-p.done:
		r.Fatalf("%s did not wait: %s", tool, p.text)
	}
	return p
}

func (r *rig) resource(uri string) *pending {
	session, params := r.session, &mcp.ReadResourceParams{URI: uri, Meta: r.meta()}
	return r.begin(func(ctx context.Context) (string, bool, error) {
		result, err := session.ReadResource(ctx, params)
		if err != nil {
			return "", true, err
		}
		return result.Contents[0].Text, false, nil
	})
}

func (p *pending) succeeds() string {
	p.Helper()
	if <-p.done; p.failed {
		p.Fatalf("the call failed: %s", p.text)
	}
	return p.text
}

func (p *pending) fails(part string) {
	p.Helper()
	if <-p.done; !p.failed || !strings.Contains(p.text, part) {
		p.Fatalf("got %.500q, want an error with %q", p.text, part)
	}
}

// says checks a plain result, in which $P stands for the project.
func (p *pending) says(want string) {
	p.Helper()
	if got := p.succeeds(); got != strings.ReplaceAll(want, "$P", p.project) {
		p.Fatalf("got %q, want %q", got, want)
	}
}

// gives checks those members of a JSON result that want has.
func (p *pending) gives(want string) {
	p.Helper()
	var got, wanted object
	p.check(json.Unmarshal([]byte(p.succeeds()), &got))
	p.check(json.Unmarshal([]byte(strings.ReplaceAll(want, "$P", p.project)), &wanted))
	for name, value := range wanted {
		if !reflect.DeepEqual(got[name], value) {
			p.Fatalf("%s differs: got %s, want %s", name, p.text, want)
		}
	}
}

func (r *rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
