package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/catalog"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
)

// Ineffective returns a warning for each deny or elicit pattern that stops none
// of a server's tools although it seems meant to. It cannot be an error, since
// the tool may yet come.
func Ineffective(cfg *config.Config, def *config.Server, tools []*catalog.Entry) (warnings []string) {
	for i, block := range []config.Permissions{def.Permissions, cfg.Permissions} {
		for _, pattern := range slices.Concat(block.Deny, block.Elicit) {
			exact, folded := config.Globs{pattern}, config.Globs{strings.ToLower(pattern)}
			if len(tools) == 0 || slices.ContainsFunc(tools, func(tool *catalog.Entry) bool { return exact.Match(tool.Own) }) {
				continue
			}
			meant := slices.IndexFunc(tools, func(tool *catalog.Entry) bool {
				return folded.Match(strings.ToLower(tool.Own)) || folded.Match(strings.ToLower(tool.Published))
			})
			if meant >= 0 {
				warnings = append(warnings, fmt.Sprintf("%q in %s does not stop %s: patterns are case-sensitive, and matched against %q",
					pattern, block.Field, tools[meant].Published, tools[meant].Own))
			} else if isOwnBlock := i == 0; isOwnBlock && !strings.ContainsAny(pattern, "*?[") {
				warnings = append(warnings, fmt.Sprintf("%q in %s matches none of the tools that the server publishes", pattern, block.Field))
			}
		}
	}
	return warnings
}
