package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpcombiner/mcp-combiner/combiner/internal/config"
)

func TestOAuthAsEachClientSpellsIt(t *testing.T) {
	tokens := config.TokenSettings{Cache: true, Dir: "/users/me/.cache/mcp-combiner/oauth-tokens"}
	own := &config.OAuth{Asked: true, Scopes: []string{"a", "b"}, ClientID: "7", ClientSecret: "hush-hush", Tokens: tokens}
	for members, want := range map[string]*config.OAuth{
		`"timeout":1`:           {Tokens: tokens},
		`"auth":"oauth"`:        {Asked: true, Tokens: tokens},
		`"auth":{"oauth":{}}`:   {Asked: true, Tokens: tokens},
		`"auth":{"oauth":true}`: {Asked: true, Tokens: tokens},
		`"auth":{"oauth":{"client_id":7,"client_secret":"${SECRET}","scopes":["a","b"]}}`: own,
		`"auth":{"CLIENT_ID":"7","CLIENT_SECRET":"${SECRET}","scopes":"a, b"}`:            own,
		`"oauth":{"clientId":"7","clientSecret":"${SECRET}","scope":"a b"}`:               own,
		`"oauth":false`:                     nil,
		`"auth":{"bearer":"x","oauth":{}}`:  nil,
		`"headers":{"authorization":"x y"}`: nil,
	} {
		if got := server(t, `{"url":"https://example.test",`+members+`}`).Connection.OAuth; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v", members, got)
		}
	}
}

func TestSecretsFromFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"plain": "hush-hush", "saved": "\xef\xbb\xbfhush-hush\r\n\r\n", "blank": " \n", "binary": "hush\xff"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for reference, problem := range map[string]string{
		"plain": "", "~/saved": "", dir + "/saved": "", "absent:-hush-hush": "",
		"absent": "no such file", "blank": "is empty", "binary": "not UTF-8", ".": "is a directory",
	} {
		cfg, err := config.Parse(dir+"/servers.json", []byte(`{"servers":{"s":{"command":"x","env":{"KEY":"${file:`+reference+`}"}}}}`), config.Environment{"HOME": dir})
		if err != nil {
			t.Fatal(err)
		}
		c := cfg.Servers[0].Connection
		if !strings.Contains(c.Problem, problem) || problem == "" && (c.Problem != "" || c.Env[1] != "KEY=hush-hush" || c.Redact("hush-hush") != "***") {
			t.Errorf("%s gave %+v", reference, c)
		}
	}
}
