package cli

import (
	"cmp"
	"encoding/json"
	"net"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/launch"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/origin"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/router"
	"github.com/mcpcombiner/mcp-combiner/inboundauth/clienttoken"
)

// aimAtPi has a launcher go by Pi's settings. It launches only the daemon on its
// own port; any other that they name is somebody else's.
func aimAtPi(l *launcher, command *cobra.Command, pi *config.Pi) {
	l.Env[clienttoken.BearerVariable] = l.Env[pi.BearerVariable]
	host, port := command.Flag("host").Value.String(), command.Flag("port").Value.String()
	address := cmp.Or(pi.URL, &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: clienttoken.Endpoint})
	ours := address.Scheme == "http" && origin.Port(address) == port && (address.Hostname() == host || origin.IsLoopback(address.Hostname()))
	switch {
	case l.Env[control.HostURLVariable] != "":
		l.OnlyJoin = true
	case pi.URL != nil || !pi.Manage:
		l.Env[control.HostURLVariable], l.OnlyJoin = address.String(), !ours || !pi.Manage
		l.HostSource = cmp.Or(pi.URLSource, "$"+control.VariablePrefix(config.PiClient)+"MANAGE")
		l.Flags = append([]string{"--port", port}, l.Flags...)
	}
}

// completeForPi adds the extension's settings to an attachment, and the view that it needs to the URL.
func completeForPi(attachment *launch.Attachment, pi *config.Pi) {
	address, _ := url.Parse(attachment.URL) // the daemon has been sought there
	query := address.Query()
	query.Set(control.ViewParameter, string(control.BothView))
	if pi.DirectTools != nil {
		query[control.DirectParameter] = append(pi.DirectTools, "")[:max(1, len(pi.DirectTools))]
	}
	address.RawQuery = query.Encode()
	attachment.URL, attachment.Pi = address.String(), &pi.Pi
	pi.Base, pi.Router = attachment.Control.Base(), json.RawMessage(router.Definition().Raw())
	for _, warning := range pi.Warnings {
		attachment.Warnings = append(attachment.Warnings, plain.Line(warning))
	}
}

func (a *app) installConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "install-config [FILE]", Short: "Add the combiner to an mcp.json, for pi-mcp-adapter", Args: cobra.MaximumNArgs(1),
	}
	base := command.Flags().String("url", "http://"+net.JoinHostPort(control.DefaultHost, strconv.Itoa(control.DefaultPort)), "the daemon's base `URL`")
	command.RunE = func(_ *cobra.Command, args []string) error {
		path := a.env.ExpandHome(append(args, config.SharedFile)[0])
		changed, err := config.WriteEntry(path, clienttoken.URL(clienttoken.Base(*base), ""))
		if err == nil {
			a.printf("%s %s", path, map[bool]string{true: "now has an entry for the combiner", false: "already has an entry for the combiner"}[changed])
		}
		return err
	}
	return command
}
