// Package printable keeps text from agents and servers as text, where the user is to decide by it.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Line spells out whatever could start a line, reorder text or hide in it.
func Line(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			shown.WriteRune(r)
		} else {
			fmt.Fprint(&shown, strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}
