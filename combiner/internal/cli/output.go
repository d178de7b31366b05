package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// printable spells out the characters by which text could command a terminal,
// or show itself in another order. Line feeds and tabs stay. The spelling is
// JSON's, so JSON text keeps its meaning.
func printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// oneLine is printable for a cell of a table.
func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }

// printf prints a line of ours, which may quote servers.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef prints a diagnostic.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, "mcp-combiner:", printable(fmt.Sprintf(format, args...)))
}

// printData prints what a tool returned: exactly, unless it goes to a terminal.
func (a *app) printData(text string) {
	if file, ok := a.stdout.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		text = printable(text)
	}
	fmt.Fprintln(a.stdout, text)
}

func (a *app) printJSON(v any) {
	var indented bytes.Buffer
	_ = json.Indent(&indented, wire.Marshal(v), "", "  ") // it has just been encoded
	a.printf("%s", &indented)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
