package config

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/origin"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// PiClient is the kind of client whose settings [LoadPi] reads.
const PiClient = "pi"

// Pi is the Pi extension's settings. Its own file comes first, then our entry in
// the mcp.json files, then the variables; but for the URL, its file outranks those.
type Pi struct {
	control.Pi
	URL         *url.URL // of the MCP endpoint; nil if none is set
	URLSource   string   // the file or variable that has set it
	Manage      bool     // it may launch the daemon
	DirectTools Globs    // nil leaves them to the daemon's config
	Warnings    []string
}

// PiDir returns the folder of Pi's own files.
func PiDir(env Environment) string {
	return env.ExpandHome(cmp.Or(env["PI_CODING_AGENT_DIR"], "~/.pi/agent"))
}

// LoadPi reads the settings for a session in dir, which may be "". A faulty value
// gives a warning, and is passed over.
func LoadPi(dir string, env Environment) *Pi {
	pi := &Pi{
		Manage:  true,
		Adapter: "auto", ToolName: control.RouterTool, Footer: "full", FooterKey: "mcp", BearerVariable: clienttoken.BearerVariable,
		Resources: true, Prompts: true, Instructions: true, AutoOpen: true, Notify: true, WarnLarge: true,
	}
	settings := filepath.Join(PiDir(env), "extensions", "mcp-combiner.json")
	if err := pi.read(settings, env, pi.readSettings); err != nil {
		pi.Warnings = append(pi.Warnings, fmt.Sprintf("%v; the defaults are used", err))
	}
	own := pi.URL
	// [LoadProject] reports the files on the ladders that cannot be read.
	for _, path := range userLadder(env) {
		_ = pi.read(path, env, func(top *object) {
			pi.readEntry(ladderEntry(top), path, false, filepath.Dir(path) == filepath.Clean(PiDir(env)))
		})
	}
	var project []string
	if dir != "" {
		upwards(dir, func(dir string) bool { project = append(projectLadder(dir), project...); return false })
	}
	for _, path := range project {
		_ = pi.read(path, nil, func(top *object) {
			pi.readEntry(ladderEntry(top), path, true, filepath.Base(filepath.Dir(path)) == ".pi")
		})
	}
	if own != nil {
		pi.URL, pi.URLSource = own, settings
	}
	pi.readVariables(env)
	if strings.TrimSpace(env[pi.BearerVariable]) == "" && pi.BearerVariable != clienttoken.BearerVariable {
		pi.Warnings = append(pi.Warnings, fmt.Sprintf(`$%s, which "bearerTokenEnv" names, is not set; $%s is used instead`, pi.BearerVariable, clienttoken.BearerVariable))
		pi.BearerVariable = clienttoken.BearerVariable
	}
	pi.Eager = pi.Eager || pi.Resources || pi.Prompts || len(pi.DirectTools) > 0
	return pi
}

// read gives the file at path to readTop, if there is one. Only its syntax can be an error.
func (pi *Pi) read(path string, env Environment, readTop func(*object)) error {
	if _, err := os.Lstat(path); err != nil {
		return nil //nolint:nilerr // there is none
	}
	file := &parser{path: path, env: env}
	top, err := file.top()
	if err == nil {
		readTop(top)
		pi.Warnings = append(pi.Warnings, firstFew(slices.Concat(file.faults, file.warnings))...)
	}
	return err
}

func (pi *Pi) readSettings(top *object) {
	if adapter := top.take("adapter"); adapter.present() {
		pi.setAdapter(adapter.scalar(), adapter.fail)
	}
	if name := top.take("toolName"); name.present() {
		pi.setToolName(name.text(), name.fail)
	}
	if address := top.take("url"); address.text() != "" {
		pi.setURL(address.text(), address.fail)
	}
	pi.Eager = top.take("lazy").choice("lazy", "eager") == "eager"
	for key, setting := range map[string]*bool{
		"exposeResources": &pi.Resources, "prompts": &pi.Prompts, "uiAutoOpen": &pi.AutoOpen, "notify": &pi.Notify, "warnLargeDirectExposure": &pi.WarnLarge,
	} {
		*setting = top.take(key).boolean(*setting)
	}
	if footer := top.take("mcpFooterStatus").choice("full", "compact", "off"); footer == "compact" || footer == "off" {
		pi.Footer = footer
	}
	pi.FooterKey = cmp.Or(top.take("mcpFooterKey").text(), pi.FooterKey)
	top.take("$schema")
	top.reportUnknown()
}

// readEntry reads our entry in an mcp.json. A project's comes with a cloned
// repository, so it can neither send the bearer elsewhere, nor choose another secret for it,
// nor name a chat that has the user's consent.
func (pi *Pi) readEntry(entry *object, path string, ofProject, readByPi bool) {
	address, variable := entry.take("url"), entry.take("bearerTokenEnv")
	before := pi.URL
	switch {
	case !address.present():
	case !ofProject:
		pi.setURL(address.text(), address.fail)
	case !pi.setURL(address.written(), address.fail):
	case !origin.IsLoopback(pi.URL.Hostname()):
		pi.URL = before
		address.fail("ignored, since a project can only name a combiner on this machine; $%sURL can name any", control.VariablePrefix(PiClient))
	case pi.URL.Path != clienttoken.Endpoint || pi.URL.RawQuery != "":
		pi.URL.Path, pi.URL.RawPath, pi.URL.RawQuery = clienttoken.Endpoint, "", ""
		address.fail("only its host and port count, since a project cannot choose the chat")
	}
	if pi.URL != before {
		pi.URLSource = path
	}
	if readByPi && address.present() && entry.take("enabled").kind() != 'f' {
		address.warn(`Pi connects here by itself too, without the project's filter; add "enabled": false, or move the entry to another mcp.json`)
	}
	if name := variable.written(); name != "" && !ofProject {
		pi.BearerVariable = name
	} else if name != "" && name != pi.BearerVariable {
		variable.fail("ignored, since a project cannot choose the bearer; your own mcp.json can")
	}

	block := entry.take("combiner").object()
	pi.Resources, pi.Prompts = block.take("exposeResources").boolean(pi.Resources), block.take("prompts").boolean(pi.Prompts)
	switch direct := block.take("directTools"); {
	case direct.kind() == '[':
		pi.DirectTools = append(Globs{}, direct.globs()...)
	case direct.kind() == 'f' || direct.kind() == '"' && direct.written() == "search":
		pi.DirectTools = Globs{}
	case direct.present():
		direct.fail(`expected a list of patterns, or "search" for none`)
	}
	block.take("servers") // [LoadProject] reads that
	block.unknown(func(member node, _, meant string) { member.warn("unknown key, ignored%s", suggestion(meant)) })
}

func (pi *Pi) readVariables(env Environment) {
	read := func(ending string, set func(value string, fail func(string, ...any)) bool) {
		name := control.VariablePrefix(PiClient) + ending
		if value := strings.TrimSpace(env[name]); value != "" {
			set(value, func(format string, args ...any) {
				pi.Warnings = append(pi.Warnings, "$"+name+": "+fmt.Sprintf(format, args...))
			})
		}
	}
	read("ADAPTER", pi.setAdapter)
	read("TOOL_NAME", pi.setToolName)
	before := pi.URL
	if read("URL", pi.setURL); pi.URL != before {
		pi.URLSource = "$" + control.VariablePrefix(PiClient) + "URL"
	}
	for ending, setting := range map[string]*bool{"MANAGE": &pi.Manage, "INSTRUCTIONS": &pi.Instructions, "NOTIFY": &pi.Notify} {
		read(ending, func(value string, fail func(string, ...any)) bool {
			on, err := parseSwitch(value)
			if err != nil {
				fail("expected true or false")
			} else {
				*setting = on
			}
			return err == nil
		})
	}
}

func parseSwitch(text string) (bool, error) {
	text = strings.ToLower(text)
	return strconv.ParseBool(cmp.Or(map[string]string{"on": "true", "yes": "true", "off": "false", "no": "false"}[text], text))
}

// Each of these setters reports whether the value was good.

func (pi *Pi) setAdapter(value string, fail func(string, ...any)) bool {
	switch on, err := parseSwitch(value); {
	case strings.EqualFold(value, "auto"):
		pi.Adapter = "auto"
	case err == nil:
		pi.Adapter = map[bool]string{true: "on", false: "off"}[on]
	default:
		fail(`expected true, false or "auto"`)
		return false
	}
	return true
}

func (pi *Pi) setToolName(value string, fail func(string, ...any)) bool {
	good, _ := regexp.MatchString(`^[A-Za-z0-9_-]{1,64}$`, value)
	if good {
		pi.ToolName = value
	} else {
		fail("a tool's name is up to 64 letters, digits, '_' and '-'")
	}
	return good
}

func (pi *Pi) setURL(value string, fail func(string, ...any)) bool {
	address, err := url.Parse(strings.TrimSpace(value))
	if err != nil || !origin.IsWeb(address) || address.User != nil {
		fail("expected a URL such as http://%s:%d%s", control.DefaultHost, control.DefaultPort, clienttoken.Endpoint)
		return false
	}
	address.Fragment, address.Path = "", cmp.Or(strings.TrimSuffix(address.Path, "/"), clienttoken.Endpoint)
	pi.URL = address
	return true
}
