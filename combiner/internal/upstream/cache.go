package upstream

import (
	"bytes"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

const (
	// cacheVersion is that of a file of lists: one JSON object, with the lists as
	// the server gave them. A file of another version counts as missing.
	cacheVersion = "1"
	// cacheLife is how long the lists of a definition that is not in use are kept.
	cacheLife = 30 * 24 * time.Hour
	// saveDelay gathers a server's four lists into one write.
	saveDelay = 250 * time.Millisecond
)

// listCache is the file that has the lists of one server definition.
type listCache struct {
	path    string
	next    *Listing // to be saved; guarded by the server's lock
	changed signal
}

func newListCache(l *link) *listCache {
	return &listCache{path: filepath.Join(l.CacheDir, l.def.Digest()+".json"), changed: newSignal()}
}

// recall publishes the lists that an earlier daemon has saved, if there are any.
// A server that may sleep then does.
func (s *Server) recall(r *run) (recalled bool) {
	text, _ := os.ReadFile(r.cache.path)
	saved := wire.Raw(text).Object()
	// The version stands last, so a file that is not valid throughout has none.
	if string(saved.Get("version")) != cacheVersion || r.def.Problem != "" {
		return false
	}
	listing := &Listing{
		Known: true, Current: true, Instructions: saved.Get("instructions").Text(), Capabilities: saved.Get("capabilities").Object(),
		Modern: saved.Get("modern").True(), Mirrored: saved.Get("mirrored").True(),
	}
	for list := range wire.ListCount {
		listing.Items[list] = itemsOf(saved, list)
	}
	s.update(r, func() {
		if s.listing, s.recalled = listing, true; r.def.IdleTimeout > 0 {
			s.state, s.trying = control.Sleeping, false
		}
	})
	return true
}

// saveLists writes the lists whenever they have changed, until the run ends.
func (s *Server) saveLists(r *run) {
	for going := true; going; {
		going = pause(r.ctx, 24*time.Hour, r.cache.changed) && pause(r.ctx, saveDelay, nil)
		s.mu.Lock()
		listing := r.cache.next
		r.cache.next = nil
		s.mu.Unlock()
		_ = os.Chtimes(r.cache.path, time.Time{}, time.Now()) // so that it is not swept
		if listing == nil {
			continue
		} else if err := r.cache.save(listing); err != nil {
			r.log.Warn("the server's lists were not cached", "reason", err)
		}
	}
}

func (c *listCache) save(listing *Listing) error {
	saved := wire.Object{}.With("instructions", wire.String(listing.Instructions)).With("capabilities", listing.Capabilities.Raw()).
		With("modern", wire.Marshal(listing.Modern)).With("mirrored", wire.Marshal(listing.Mirrored))
	for list, items := range listing.Items {
		texts := make([]wire.Raw, len(items))
		for i, item := range items {
			texts[i] = item.Raw()
		}
		saved = saved.With(wire.List(list).Member(), wire.Array(texts...))
	}
	text := saved.With("version", wire.Raw(cacheVersion)).Raw()
	if before, _ := os.ReadFile(c.path); bytes.Equal(before, text) {
		return nil
	} else if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(c.path, text, 0o600, renameio.WithTempDir(filepath.Dir(c.path)))
}

// SweepCache removes the lists that no daemon has used for a long time.
func SweepCache(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
