// Package options reads those of setup's options that concern the host. One that is
// invalid gives a warning, and keeps its default.
package options

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// Folders are the editor's, as stdpath gives them.
type Folders struct{ Config, Data, Run string }

// Options is what the user has asked for.
type Options struct {
	Shim           control.Shim // less its client and process
	Bearer         string
	StartupTimeout time.Duration
	RequestTimeout time.Duration
	TokenInURL     bool
	Warnings       []string
}

// Read takes the table that was given to setup, as decoded from JSON.
func Read(given any, folders Folders) *Options {
	o := new(Options)
	top := newTable(o, "", given)
	checkLuas(top)
	top.retired("cc", "there is no CodeCompanion extension; see :help mcp-companion-api")
	env := top.table("global_env")
	for _, name := range slices.Sorted(maps.Keys(env.values)) {
		if value := env.text(name); value != "" {
			o.Shim.Env = append(o.Shim.Env, name+"="+value)
		}
	}
	o.readCombiner(top.table("combiner"), folders)
	top.done()

	// Each chat gets a token of its own, even if this editor runs inside another's chat.
	if inherited := os.Getenv(control.HostURLVariable); clienttoken.FromURL(inherited) != "" {
		o.Shim.Env = append(o.Shim.Env, control.HostURLVariable+"="+clienttoken.URL(clienttoken.Base(inherited), ""))
	}
	for _, path := range []string{filepath.Join(folders.Config, "mcphub", "servers.json"), filepath.Join(folders.Data, "mcp-companion", "servers.json")} {
		if _, err := os.Stat(path); err == nil {
			o.Shim.Env = append(o.Shim.Env, control.LastConfigVariable+"="+path)
			break
		}
	}
	o.Bearer = clienttoken.Bearer(o.getenv)
	return o
}

// checkLuas finds misspelt names among the options that the Lua reads.
func checkLuas(top *table) {
	top.take("auto_approve", "on_error", "on_ready", "system_prompt_resources")
	log, ui, native := top.table("log"), top.table("ui"), top.table("native_servers")
	neovim := native.table("neovim")
	log.level()
	log.take("file")
	ui.get[float64]("width", "a number", nil)
	ui.get[float64]("height", "a number", nil)
	ui.take("border", "enabled")
	neovim.get[bool]("enabled", "a boolean", nil)
	neovim.take("auto_approve", "expose_exec", "window")
	for _, t := range []*table{log, ui, native, neovim} {
		t.done()
	}
}

// getenv reads the environment that mcp-combiner is run in.
func (o *Options) getenv(name string) string {
	for _, pair := range slices.Backward(o.Shim.Env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

func (o *Options) readCombiner(t *table, folders Folders) {
	// Nothing is relative to the current folder, which may be a stranger's repository.
	path := func(text string) string {
		if rest, found := strings.CutPrefix(text, "~/"); found {
			return filepath.Join(os.Getenv("HOME"), rest)
		} else if text != "" && !filepath.IsAbs(text) {
			return filepath.Join(folders.Config, text)
		}
		return text
	}
	add := func(to *[]string, prefix, value string) {
		if value != "" {
			*to = append(*to, prefix+"="+value)
		}
	}
	flags := &o.Shim.Flags
	add(flags, "--config", path(t.text("config")))
	add(flags, "--host", t.text("host"))
	if port, given := t.get("port", "a number from 1024 to 65535", func(n float64) bool { return n >= 1024 && n <= 65535 && n == float64(int(n)) }); given {
		add(flags, "--port", strconv.Itoa(int(port)))
	}
	grace, _ := t.get("idle_timeout", `a time such as "30m"`, regexp.MustCompile(`^(\d+[hms])+$`).MatchString)
	add(flags, "--grace-period", grace)

	*flags = append(*flags, "--")
	log := t.table("log")
	add(flags, "--log-level", log.level())
	if on, isSwitch := log.values["file"].(bool); !isSwitch {
		add(flags, "--log-file", path(log.text("file")))
	} else if log.take("file"); !on {
		add(flags, "--log-file", "none")
	}
	log.done()
	for _, name := range []string{"input_validation", "output_validation"} {
		if on, given := t.get[bool](name, "a boolean", nil); given {
			add(flags, "--"+strings.ReplaceAll(name, "_", "-"), strconv.FormatBool(on))
		}
	}
	if seconds, given := t.get("stale_tool_grace", "a number of seconds", func(n float64) bool { return n >= 0 }); given {
		add(flags, "--stale-tool-grace", strconv.FormatFloat(seconds, 'f', -1, 64))
	}

	add(&o.Shim.Env, clienttoken.BearerVariable, t.text("auth_token"))
	add(&o.Shim.Env, control.TokenKeyVariable, t.text("token_key"))
	if o.Shim.Program = t.text("command"); strings.Contains(o.Shim.Program, "/") {
		o.Shim.Program = path(o.Shim.Program)
	}
	o.StartupTimeout = cmp.Or(t.seconds("startup_timeout"), 30*time.Second)
	o.RequestTimeout = cmp.Or(t.seconds("request_timeout"), time.Minute)
	inURL, given := t.get[bool]("token_in_url", "a boolean", nil)
	o.TokenInURL = inURL || !given
	t.retired("python_cmd", "the combiner needs no Python")
	t.retired("venv", "the combiner needs no Python")
	t.done()
}

func (o *Options) warn(format string, args ...any) {
	o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
}
