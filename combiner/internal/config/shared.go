package config

import (
	"fmt"
	"math"
	"time"

	sharedserver "github.com/mcpcombiner/mcp-combiner/sharedserver-shim"
)

const (
	// DaemonName is the supervisor's name for the combiner itself, by default.
	DaemonName = "mcp-combiner"
	// DefaultHealthTimeout is how long a shared process has to begin answering.
	DefaultHealthTimeout = 30 * time.Second
)

// SharedServer is a supervised process that serves one or more servers' URLs.
type SharedServer struct {
	Name          string
	Command       []string
	Env           []string
	Dir           string
	Grace         string // in the supervisor's spelling
	HealthTimeout time.Duration

	read Connection // has its secrets and its problem
}

// Digest stands for what the entry says about how the process is started.
func (s *SharedServer) Digest() string { return s.read.Digest() }

func readSharedServers(n node) map[string]*SharedServer {
	entries, all := n.object(), map[string]*SharedServer{}
	for _, name := range entries.keys() {
		all[name] = readSharedServer(name, entries.take(name))
	}
	return all
}

func readSharedServer(name string, n node) *SharedServer {
	shared, process := &SharedServer{Name: name}, &Server{}
	n.entry = &process.Connection
	defer func() { n.entry = nil }()
	if err := sharedserver.CheckName(name); err != nil {
		n.fail("%v", err)
	} else if name == DaemonName {
		n.fail("this name is the combiner's own; rename the entry")
	}
	entry := n.object()
	if command := entry.take("command"); command.present() {
		readProcess(entry, command, process, Globs{"*"})
	} else {
		n.fail(`a shared server needs a "command" to run`)
		return shared
	}
	shared.Grace = readGrace(entry.take("gracePeriod", "grace_period"))
	shared.HealthTimeout = entry.take("healthTimeout", "health_timeout").duration(DefaultHealthTimeout)
	entry.take("description")
	entry.reportUnknown()

	shared.read = process.Connection
	shared.Command, shared.Env, shared.Dir = append([]string{shared.read.Command}, shared.read.Args...), shared.read.Env, shared.read.Dir
	return shared
}

// readGrace takes the supervisor's durations, and ours, which it rounds up.
func readGrace(n node) string {
	if !n.present() {
		return sharedserver.DefaultGrace
	}
	text := n.scalar()
	if _, err := sharedserver.ParseDuration(text); err == nil {
		return text
	}
	return fmt.Sprintf("%.0fs", max(1, math.Ceil(n.duration(0).Seconds())))
}

// useShared ties a server to the shared process that n names, if any.
func useShared(n node, all map[string]*SharedServer, s *Server) {
	c := &s.Connection
	switch s.Shown.SharedServer = n.text(); {
	case !n.present():
	case c.Transport == Stdio:
		n.warn(`ignored, because only a server with a "url" can be shared`)
	case all[s.Shown.SharedServer] == nil:
		n.warn(`"sharedServers" has no such entry, so nothing is started for this url`)
	default:
		c.Shared = all[s.Shown.SharedServer]
		if c.Secrets = append(c.Secrets, c.Shared.read.Secrets...); c.Problem == "" {
			c.Problem = c.Shared.read.Problem
		}
	}
}
