package sharedserver

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1H 30M": 90 * time.Minute, "30s1m": 90 * time.Second, " 1 0 s": 10 * time.Second, "0h1s": time.Second,
		"": 0, "5": 0, "0s": 0, "1.5h": 0, "1d": 0, "500ms": 0, "1m5": 0, "+1s": 0, "h": 0, "99999999999999999999h": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1H 30m5s")
	grammar := regexp.MustCompile(`^(\d+[hms])+$`)
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := ParseDuration(text); err == nil && (d < time.Second || !grammar.MatchString(strings.ToLower(strings.Join(strings.Fields(text), "")))) {
			t.Errorf("%q is taken as %v", text, d)
		}
	})
}

// Whatever is in a file, what we write back holds the same clients, and no
// record names a process that must never be signalled.
func FuzzLockFiles(f *testing.F) {
	f.Add(`{"refcount":1,"clients":{"42":{"attached_at":"2027-01-02T15:02:45.7Z","metadata":null,"start_time":5}}}`)
	f.Add(`{"clients":{"7":{"attached_at":"9999-12-31T23:59:59-23:00"},"-1":3}}`)
	f.Add(`{"pid":1,"command":null,"started_at":"2027-01-02T15:02:45Z"}`)
	f.Fuzz(func(t *testing.T, content string) {
		read := parseClients([]byte(content))
		if again := parseClients(read.encode()); !reflect.DeepEqual(read, again) {
			t.Errorf("%v became %v", read, again)
		}
		if pid := parseRecord([]byte(content)).PID; pid < 0 || pid == 1 {
			t.Errorf("the server is process %d", pid)
		}
	})
}

func TestTheDirectory(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"/a":              {DirVariable: "/a", "XDG_RUNTIME_DIR": "/b"},
		"/b/sharedserver": {DirVariable: "", "XDG_RUNTIME_DIR": "/b"},
		fallbackDir:       {"XDG_RUNTIME_DIR": "", "TMPDIR": "/c"},
	} {
		if got := New(func(name string) string { return env[name] }).Dir; got != want {
			t.Errorf("%v gives %s", env, got)
		}
	}

	own, link, foreign := t.TempDir(), filepath.Join(t.TempDir(), "link"), "/"
	if os.Geteuid() == 0 {
		foreign = t.TempDir()
		_ = os.Chown(foreign, 4242, 4242)
	}
	_, _ = os.Symlink(own, link), os.Chmod(own, 0o777)
	if claim(link) == nil || claim(foreign) == nil {
		t.Error("a link or another user's directory was accepted")
	}
	err := claim(own)
	if info, _ := os.Stat(own); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("%v, %v", err, info.Mode())
	}
}
