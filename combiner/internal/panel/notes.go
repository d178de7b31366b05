package panel

import (
	"cmp"
	"fmt"

	"al.essio.dev/pkg/shellescape"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/plain"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/vault"
)

// Notes returns a line for each thing that a server's user should know, such as
// why it is down and what to do about that.
func Notes(name string, server control.Server) (notes []string) {
	if server.Withheld > 0 {
		notes = append(notes, fmt.Sprintf("%s withheld; to review: mcp-combiner approve %s", plain.Count(server.Withheld, "new or changed tool"), shellescape.Quote(name)))
	}
	notes = append(notes, server.Warnings...)
	if server.Login != nil {
		notes = append(notes, loginNotes(server.Login)...)
	}
	if explained := server.State == control.AuthFailed && server.Login != nil && server.Login.State != control.LoggedIn; server.Error != "" && !explained {
		notes = append(notes, server.Error)
	}
	for i, note := range notes {
		notes[i] = plain.Line(note)
	}
	return notes
}

// LastWords returns what a server that is not working has last written.
func LastWords(server control.Server) (lines []string) {
	if server.State != control.Ready && server.State != control.Sleeping {
		for _, line := range server.Stderr {
			lines = append(lines, "| "+line)
		}
	}
	return lines
}

func loginNotes(login *control.Login) (notes []string) {
	kept := map[string]string{
		string(vault.Variable): "key from $" + vault.KeyVariable, string(vault.Keyring): "key in the OS keyring",
		string(vault.KeyFile): "key in a file", control.InMemory: "kept in memory only",
	}[login.Key]
	if login.Issuer != "" && (login.State == control.LoggedIn || login.State == control.LoginLocked) {
		notes = append(notes, fmt.Sprintf("logged in at %s (%s)", login.Issuer, cmp.Or(kept, login.Key)))
	}
	if lead := map[control.LoginState]string{control.LoginNeeded: "needs a login: ", control.LoginPending: "login pending: "}[login.State]; login.Reason != "" {
		notes = append(notes, lead+login.Reason)
	}
	if login.State == control.LoginLocked {
		notes = append(notes, "make that key available, or to discard the login: "+login.Command)
	} else if login.Command != "" {
		notes = append(notes, "to log in: "+login.Command)
	}
	return notes
}
