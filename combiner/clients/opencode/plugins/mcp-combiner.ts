// OpenCode loads each file in this folder unasked, but never with options. So the
// plugin of github.com/mcpcombiner/mcp-combiner lies where a config can list it too.
export { default } from "../mcp-combiner.ts";
