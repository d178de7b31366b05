package process

import (
	"io"
	"os"
	"strings"
)

const (
	// MaxCaptureBytes is the size from which a launch sets a capture aside.
	MaxCaptureBytes = 10 << 20

	tailBytes = 16 << 10
	tailLines = 10
)

// Capture is the file that takes the output of a process which outlives us.
type Capture struct {
	Path string // "" if the output is discarded
	from int64
}

// BeginCapture readies a file for a process that is about to be launched.
func BeginCapture(path string) Capture {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() > MaxCaptureBytes && os.Rename(path, path+".old") == nil {
		return Capture{Path: path}
	} else if info, err = os.Stat(path); err != nil {
		return Capture{Path: path}
	}
	return Capture{path, info.Size()}
}

// Tail returns the last whole lines that the process has written.
func (c Capture) Tail() []string {
	info, err := os.Stat(c.Path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(c.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	from := max(c.from, info.Size()-tailBytes)
	text, _ := io.ReadAll(io.NewSectionReader(file, from, tailBytes))
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	if from > c.from && len(lines) > 0 { // it is cut, and half a secret cannot be redacted
		lines = lines[1:]
	}
	return lines[max(0, len(lines)-tailLines):]
}
