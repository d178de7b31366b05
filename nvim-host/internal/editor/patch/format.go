package patch

import "strings"

const byteOrderMark = "\ufeff"

// Format is what a file holds besides its lines.
type Format struct {
	CRLF bool `msgpack:"crlf"` // every line ends so; in a mixed file the CRs stay in the lines
	BOM  bool `msgpack:"bom"`
	EOL  bool `msgpack:"eol"` // the last line is ended too
}

// Split takes a file's content apart, as Vim would.
func Split(content string) ([]string, Format) {
	var f Format
	content, f.BOM = strings.CutPrefix(content, byteOrderMark)
	breaks := strings.Count(content, "\n")
	f.CRLF = breaks > 0 && breaks == strings.Count(content, "\r\n")
	content, f.EOL = strings.CutSuffix(content, f.ending())
	return strings.Split(content, f.ending()), f
}

// Join undoes [Split].
func (f Format) Join(lines []string) string {
	content := strings.Join(lines, f.ending())
	if f.EOL {
		content += f.ending()
	}
	if f.BOM {
		content = byteOrderMark + content
	}
	return content
}

// Rewrite is [Split] for content that replaces a file in format f. Agents write
// plain newlines whatever a file has, so its CRLFs and its byte-order mark are kept.
func (f Format) Rewrite(content string) ([]string, Format) {
	if f.CRLF {
		content = strings.ReplaceAll(content, "\r\n", "\n")
	}
	lines, own := Split(content)
	return lines, Format{CRLF: f.CRLF || own.CRLF, BOM: f.BOM || own.BOM, EOL: own.EOL}
}

func (f Format) ending() string {
	if f.CRLF {
		return "\r\n"
	}
	return "\n"
}
