package sharedserver

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"time"
)

// maxHistoryBytes is the size at which the older half of a history is dropped.
const maxHistoryBytes = 1 << 20

// Invocation is a line of a server's history, which has each change that succeeded.
type Invocation struct {
	Timestamp time.Time `json:"timestamp"`
	Command   string    `json:"command"` // start, incref, decref, stop or kill
	Args      []string  `json:"args"`
	Result    string    `json:"result"`
	Error     *string   `json:"error"`
	Metadata  any       `json:"metadata"`
}

// note adds to the history, if it can.
func (e entry) note(ctx context.Context, command string, metadata any) {
	line, _ := json.Marshal(Invocation{time.Now().UTC(), command, []string{e.Name}, "success", nil, metadata})
	file, err := lock(ctx, e.path(historyFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return
	}
	_, _ = file.Write(append(line, '\n'))
	info, err := file.Stat()
	_ = file.Close()
	if err == nil && info.Size() > maxHistoryBytes {
		_ = edit(ctx, e.path(historyFile), func(content []byte) ([]byte, error) {
			_, newer, _ := bytes.Cut(content[max(0, len(content)-maxHistoryBytes/2):], []byte("\n"))
			return newer, nil
		})
	}
}

// History returns the last n invocations on a server, oldest first.
func (s *Supervisor) History(ctx context.Context, name string, n int) (history []Invocation, _ error) {
	e, err := s.entry(name)
	if err != nil {
		return nil, err
	}
	content, err := read(ctx, e.path(historyFile))
	for line := range bytes.Lines(content) {
		var invocation Invocation
		if json.Unmarshal(line, &invocation) == nil {
			history = append(history, invocation)
		}
	}
	return history[max(0, len(history)-n):], err
}
