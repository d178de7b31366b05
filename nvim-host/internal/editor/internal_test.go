package editor

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestRefusalsLapse(t *testing.T) {
	var cs chats
	now := time.Now()
	for i := range maxRefusals {
		cs.decide(strconv.Itoa(i), false, now)
	}
	for _, id := range []string{"0", "new"} {
		if _, wait := cs.standing(id, now.Add(time.Second)); wait != refusalLasts-time.Second {
			t.Errorf("chat %s has to wait %s", id, wait)
		}
	}
	if admitted, wait := cs.standing("0", now.Add(refusalLasts)); admitted || wait != 0 {
		t.Errorf("afterwards it is admitted: %v, and has to wait %s", admitted, wait)
	}
}

func TestChatsAreBounded(t *testing.T) {
	var cs chats
	for i := range maxChats + 10 {
		cs.decide(strconv.Itoa(i), true, time.Now())
	}
	if len(cs.byID) != maxChats {
		t.Errorf("%d chats are remembered", len(cs.byID))
	}
}

func TestPanicFailsOneRequest(t *testing.T) {
	s := &Server{log: slog.New(slog.DiscardHandler)}
	handle := s.survive(func(context.Context, string, mcp.Request) (mcp.Result, error) { panic("a bug") })
	if _, err := handle(t.Context(), "tools/call", nil); err == nil {
		t.Error("the request did not fail")
	}
}
