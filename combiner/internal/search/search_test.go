package search

import (
	"slices"
	"strings"
	"testing"
)

// toolsOf makes tools of lines "server/own: description".
func toolsOf(lines ...string) (tools []Tool) {
	for _, line := range lines {
		name, description, _ := strings.Cut(line, ": ")
		server, own, _ := strings.Cut(name, "/")
		tools = append(tools, Tool{Name: server + "_" + own, Server: server, Own: own, Description: description})
	}
	return tools
}

func namesAt(tools []Tool, positions []int) string {
	var names []string
	for _, i := range positions {
		names = append(names, tools[i].Name)
	}
	return strings.Join(names, " ")
}

func TestWhatMatches(t *testing.T) {
	for _, c := range []struct{ rule, query, tool string }{
		{"snake case", "kettle", "s/boil_kettle"},
		{"camel case", "kettle", "s/boilKettleNow"},
		{"acronym in camel case", "kettle", "s/getXYZKettle"},
		{"server", "kettle", "kettle/boil"},
		{"description", "kettle", "s/t: Boils the kettle."},
		{"stem", "boiling", "s/boil"},
		{"doer in the tool", "split", "s/splitter"},
		{"doer in the query", "splitter", "s/split"},
		{"accents", "creme", "s/t: Crème"},
		{"full width", "ｋｅｔｔｌｅ", "s/kettle"},
		{"joined in the query", "boilkettle", "s/boil_kettle"},
		{"three joined, plural", "boilcopperkettles", "s/boil_copper_kettle"},
		{"joined in the tool", "tea pot", "s/teapot"},
		{"part of a compound", "file", "s/filewatch"},
		{"part of a known compound", "textbox", "s/t: A box for text."},
		{"joined in the tool, of no known words", "mar malade", "s/marmalade"},
		{"swapped letters", "ketlte", "s/kettle"},
		{"missing letter", "ketle", "s/kettle"},
		{"wrong letter", "kettme", "s/kettle"},
		{"two typos in a long word", "marmelaide", "s/marmalade"},
		{"typo in a short word", "jma", "s/jam"},
		{"typo in a synonym", "erace", "s/delete"},
		{"start of a word", "marma", "s/marmalade"},
		{"degree", "smaller", "s/small"},
		{"abbreviation", "dir", "s/directory"},
		{"synonym of an abbreviation", "dir", "s/folder"},
		{"phrase in the tool", "pr", "s/t: Opens pull requests."},
		{"phrase in the query", "pull request", "s/pr"},
		{"phrase of three", "get rid of", "s/delete"},
		{"phrase of stop words", "to do", "s/chore"},
		{"synonym", "erase", "s/remove"},
		{"related", "humidity", "s/weather"},
		{"topic", "tomorrow", "s/date"},
		{"Chinese", "天气", "s/t: 查询城市天气情况"},
		{"Chinese that the glossary lacks", "茶壶", "s/t: 清洗茶壶内壁"},
		{"traditional Chinese", "天氣", "s/t: 查询天气"},
		{"Chinese synonym", "移除", "s/t: 删除"},
		{"Chinese for English", "明天的天气", "s/weather"},
		{"English for Chinese", "weather", "s/t: 查询城市天气情况"},
		{"synonym of a translation", "erase", "s/t: 删除"},
		{"Japanese", "カレンダー", "s/t: カレンダーを開く"},
		{"path", "~/taxes/may", "s/file"},
		{"Windows path", `C:\taxes\may`, "s/file"},
		{"URL", "ftp://kettle.example", "s/url"},
		{"address", "ann@kettle.example", "s/email"},
		{"domain", "kettle.org", "s/domain"},
		{"URL without a scheme", "kettle.org/lid", "s/url"},
		{"file name", "taxes.PDF", "s/file"},
		{"IP address", "192.0.2.1", "s/ip"},
		{"time of day", "3pm", "s/time"},
		{"time of day in digits", "15:30", "s/time"},
		{"arithmetic", "12*(3+4)", "s/calculate"},
		{"percentage", "15%", "s/percent"},
		{"question word", "where", "s/location"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			tools := toolsOf("other/zebra: Stripes.", c.tool)
			if got := NewIndex(tools).Search(c.query, 5, nil); !slices.Equal(got, []int{1}) {
				t.Errorf("%q found %q, want only %s", c.query, namesAt(tools, got), c.tool)
			}
		})
	}
}

func TestWhatDoesNotMatch(t *testing.T) {
	ix := NewIndex(toolsOf("s/humidity: Conversion of kettles.", "s/jam"))
	for _, query := range []string{"", " ", "?!", "qqqzzz", "weather", "conversation", "茶壶", "\xff", "42", "jaq"} {
		if got := ix.Search(query, 5, nil); len(got) > 0 {
			t.Errorf("%q found %v", query, got)
		}
	}
}

func TestLikenessesThatMislead(t *testing.T) {
	for _, c := range []struct{ rule, query, tool string }{
		{"two senses of an abbreviation", "temporary", "s/temperature"},
		{"two words with one stem", "terminal", "s/terminate"},
		{"a product is no file", "kettle.js", "s/file"},
		{"a version is no IP address", "1.2.3", "s/ip"},
		{"a date is no arithmetic", "2024-01-31", "s/calculate"},
		{"a lower bound is no arithmetic", "18+", "s/calculate"},
	} {
		if got := NewIndex(toolsOf(c.tool)).Search(c.query, 5, nil); len(got) > 0 {
			t.Errorf("%s: %q found %s", c.rule, c.query, c.tool)
		}
	}
}

func TestOrder(t *testing.T) {
	// The better tool is last, so that a tie fails.
	for _, c := range []struct {
		rule, query string
		tools       []string
	}{
		{"published name over own", "a_boil", []string{"b/a_boil", "a/boil"}},
		{"own name over words", "boil", []string{"boil/boil_it: Boil, boil, boil.", "s/boil"}},
		{"exact name over another case", "boilKettle", []string{"a/boil_kettle", "b/boilKettle"}},
		{"name in another case over words", "Boil Kettle", []string{"s/kettle_boil: Boil kettle.", "s/boil-kettle"}},
		{"name over description", "kettle", []string{"a/boil_pan: Not a kettle.", "b/boil_kettle: Not a pan."}},
		{"first sentence over the rest", "kettle", []string{"a/t: Boils water in a pan. Or a kettle.", "b/t: Boils water in a kettle. Or a pan."}},
		{"short description over long", "kettle", []string{"a/t: Kettle" + strings.Repeat(" pan", 30), "b/t: Kettle"}},
		{"word over synonym", "erase kettle", []string{"a/kettle_delete", "b/kettle_erase"}},
		{"two words for an idea over one", "erase", []string{"a/t: Delete pan", "b/t: Delete, remove"}},
		{"all words over one repeated", "copper kettle", []string{"a/t: Kettle kettle kettle", "c/t: Copper", "b/t: Copper old kettle"}},
		{"rare word over common", "copper kettle", []string{"a/t: Copper", "b/t: Copper", "c/t: Kettle"}},
		{"word over stop word", "the kettle", []string{"a/the_pan", "b/t: Kettle"}},
		{"whole name over part", "kettle boil", []string{"a/boil_kettle_twice", "b/boil_kettle"}},
		{"name quoted", "now boil the kettle", []string{"a/kettle_boil", "b/boil_kettle"}},
		{"phrase over its words", "balance sheet", []string{"a/t: Sheet", "b/t: Fundamentals"}},
		{"server's other tools", "train seats", []string{"cinema/seats", "z/a: Train", "z/b: Train", "z/seats"}},
		{"word over part of a path", "kettle /home/pan", []string{"a/pan", "b/kettle"}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			tools := toolsOf(c.tools...)
			if got := NewIndex(tools).Search(c.query, 5, nil); len(got) < 2 || got[0] != len(tools)-1 {
				t.Errorf("%q found %q", c.query, namesAt(tools, got))
			}
		})
	}
}

func TestFields(t *testing.T) {
	tools := []Tool{
		{Name: "a", Parameters: []Parameter{{Name: "x", Text: "kettle"}}},
		{Name: "b", Parameters: []Parameter{{Name: "kettle", Text: "x"}}},
		{Name: "c", Title: "Kettle"},
		{Name: "d", Description: "Kettle"},
	}
	if got := namesAt(tools, NewIndex(tools).Search("kettle", 5, nil)); got != "d c b a" {
		t.Errorf("found %q", got)
	}
}

func TestLongQuerySpreadsOverServers(t *testing.T) {
	const text = "apple pear plum fig lime lemon melon grape peach"
	tools := toolsOf("a/x: "+text, "a/y: "+text, "b/z: "+text)
	ix := NewIndex(tools)
	for query, want := range map[string]string{text: "a_x b_z a_y", "apple pear": "a_x a_y b_z"} {
		if got := namesAt(tools, ix.Search(query, 5, nil)); got != want {
			t.Errorf("%q found %q, want %q", query, got, want)
		}
	}
}

func TestLimitCountsVisibleTools(t *testing.T) {
	ix := NewIndex(toolsOf("a/kettle", "b/kettle", "c/old_kettle", "d/old_kettle", "e/old_kettle", "f/old_kettle"))
	odd := func(i int) bool { return i%2 == 1 }
	for limit, want := range map[int][]int{-1: nil, 0: nil, 1: {1}, 2: {1, 3}, 1 << 30: {1, 3, 5}} {
		if got := ix.Search("kettle", limit, odd); !slices.Equal(got, want) {
			t.Errorf("limit %d found %v, want %v", limit, got, want)
		}
	}
	if got := NewIndex(nil).Search("kettle", 5, nil); got != nil {
		t.Errorf("an empty index found %v", got)
	}
}

func TestTextBeyondLimitsIsIgnored(t *testing.T) {
	filler := strings.Repeat("pan ", 1<<18)
	tools := []Tool{{
		Name: "a", Description: "kettle " + strings.Repeat("z", maxWord+1) + " " + filler + "teapot",
		Parameters: append(slices.Repeat([]Parameter{{"pan", filler}}, 10000), Parameter{"teapot", "teapot"}),
	}}
	ix := NewIndex(tools)
	for query, want := range map[string]int{
		"kettle":                              1,
		"kettle" + strings.Repeat(" ", 1<<20): 1,
		"teapot":                              0,
		strings.Repeat("z", maxWord+1):        0,
		strings.Repeat(" ", 1<<20) + "kettle": 0,
	} {
		if got := ix.Search(query, 5, nil); len(got) != want {
			t.Errorf("%.20q found %v, want %d", query, got, want)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"getHTTPStatus2":   "get http status 2",
		"listURLs IDsOnly": "list urls ids only",
		"a_b-c.d/e":        "a b c d e",
		"打开PDF文件，谢谢":       "打开 pdf 文件 谢谢",
		"Ünï\xffПривет":    "uni привет",
	} {
		if got := strings.Join(slices.Collect(words(text)), " "); got != want {
			t.Errorf("%q has the words %q, want %q", text, got, want)
		}
	}
}
