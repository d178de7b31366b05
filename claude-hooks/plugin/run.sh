#!/bin/sh
# Becomes mcp-combiner-claude-hook or mcp-combiner-claude-headers, as $1 says.
# Claude Code may have a short PATH, so `mcp-combiner install claude` leaves
# their folder in the file bin-dir.
program=mcp-combiner-claude-$1
installed=
[ ! -r "${0%/*}/bin-dir" ] || IFS= read -r installed <"${0%/*}/bin-dir"

[ -z "$installed" ] || [ ! -x "$installed/$program" ] || exec "$installed/$program"
! command -v "$program" >/dev/null || exec "$program"
for dir in "$HOME/go/bin" "$HOME/.local/bin"; do
  [ ! -x "$dir/$program" ] || exec "$dir/$program"
done

if [ "$1" = headers ]; then
  echo '{}'
else
  # shellcheck disable=SC2016
  echo '{"systemMessage": "mcp-combiner: the program mcp-combiner-claude-hook was not found; run `go install work` in a clone of github.com/mcpcombiner/mcp-combiner, and then `mcp-combiner install claude`"}'
fi
