package cli

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/adrg/xdg"
	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	logMegabytes = 10
	logBackups   = 3
)

// stateDir is where the daemon keeps what outlives it.
func stateDir() string { return filepath.Join(xdg.StateHome, "mcp-combiner") }

// openLog returns a logger that writes to standard error and to a rotated,
// private file. Each port has its own by default, since rotation cannot be shared.
func (a *app) openLog(path string, level slog.Level, port int) (_ *slog.Logger, closeLog func(), err error) {
	options := &slog.HandlerOptions{Level: level}
	console := slog.New(slog.NewTextHandler(a.stderr, options))
	if path == "none" {
		return console, func() {}, nil
	}
	file := &lumberjack.Logger{Filename: a.env.ExpandHome(path), MaxSize: logMegabytes, MaxBackups: logBackups}
	if path == "" {
		file.Filename = filepath.Join(stateDir(), fmt.Sprintf("daemon-%d.log", port))
	}
	if _, err := file.Write(nil); err != nil && path != "" {
		return nil, nil, fmt.Errorf("--log-file: %w", err)
	} else if err != nil {
		console.Warn("logging to standard error only", "reason", err)
		return console, func() {}, nil
	}
	both := slog.NewMultiHandler(slog.NewTextHandler(file, options), console.Handler())
	return slog.New(both), func() { _ = file.Close() }, nil
}
