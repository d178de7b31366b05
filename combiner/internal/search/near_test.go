package search

import "testing"

func TestNear(t *testing.T) {
	tools := toolsOf(
		"forge/search_code", "forge/search_issues", "forge/create_issue", "forge/deleteBranch",
		"wiki/search", "mcp-oven/get_bread", "disk/read_file", "cloud/read_file",
	)
	ix := NewIndex(tools)
	for _, c := range []struct{ rule, name, want string }{
		{"typo", "forge_serach_code", "forge_search_code"},
		{"two typos", "forg_search_cod", "forge_search_code"},
		{"no prefix", "search_code", "forge_search_code"},
		{"no prefix and a typo", "create_isue", "forge_create_issue"},
		{"client's prefix", "mcp__plugin_x__forge_search_code", "forge_search_code"},
		{"wrong prefix", "github_create_issue", "forge_create_issue"},
		{"separator", "forge.search_code", "forge_search_code"},
		{"case", "FORGE_DELETE_BRANCH", "forge_deleteBranch"},
		{"no separators", "forgesearchcode", "forge_search_code"},
		{"swapped words", "forge_code_search", "forge_search_code"},
		{"swapped words behind a prefix", "mcp__plugin_x__forge_issue_create", "forge_create_issue"},
		{"missing word behind a prefix", "mcp__plugin_x__forge_delete", "forge_deleteBranch"},
		{"plural", "forge_create_issues", "forge_create_issue"},
		{"synonym", "forge_remove_branch", "forge_deleteBranch"},
		{"missing word", "forge_delete", "forge_deleteBranch"},
		{"extra word", "forge_create_new_issue", "forge_create_issue"},
		{"server decides", "cloud.read_file", "cloud_read_file"},
		{"only the server is right", "forge_bake_cake", ""},
		{"only a verb is right", "shop_create_cake", ""},
		{"only a verb and a client's prefix are right", "mcp__x__get_cake_tin", ""},
		{"nothing is right", "qqq_zzz", ""},
		{"empty", "", ""},
	} {
		if got := namesAt(tools, ix.Near(c.name, 1, nil)); got != c.want {
			t.Errorf("%s: %q is near %q, want %q", c.rule, c.name, got, c.want)
		}
	}

	if got := namesAt(tools, ix.Near("read_file", 5, nil)); got != "disk_read_file cloud_read_file" {
		t.Errorf("a name of two servers is near %q", got)
	}
	if got := namesAt(tools, ix.Near("disk.read_file", 5, func(i int) bool { return tools[i].Server != "disk" })); got != "cloud_read_file" {
		t.Errorf("an invisible tool's name is near %q", got)
	}
}
