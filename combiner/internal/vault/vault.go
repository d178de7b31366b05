// Package vault keeps secrets in encrypted files, and finds the keys for them.
//
// A file says in the clear where its key is and how to recognise it. So a key
// that is missing or has changed, which leaves the file locked, is told apart
// from damage, which leaves nothing worth keeping.
package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Version is that of the files that are written, content and all.
const Version = 1

// The errors for a file that no key will open.
var (
	ErrMissing = errors.New("nothing is stored")
	ErrRemoved = errors.New("it has been removed") // it is missing, but its folder is not
	ErrDamaged = errors.New("the stored login is damaged")
)

// IsLocked reports whether a file that has failed to open with err may open
// another time, and so must be left alone.
func IsLocked(err error) bool {
	return err != nil && !errors.Is(err, ErrMissing) && !errors.Is(err, ErrRemoved) && !errors.Is(err, ErrDamaged)
}

// envelope is a file's JSON.
type envelope struct {
	Version int    `json:"version"`
	Key     Source `json:"key"`
	KeyFile string `json:"key_file,omitempty"` // another launcher's state folder may differ
	Salt    []byte `json:"salt"`
	Check   []byte `json:"check"`  // derived beside the cipher's key
	Sealed  []byte `json:"sealed"` // AES-256-GCM, after its nonce
}

// File is one encrypted file. It is not safe for concurrent use.
type File struct {
	Path  string
	Label string // what it is for; under another label it does not open
	Keys  *Keys

	key *key // that it was last read or written with
}

// Source returns where the file's key is from; "" until it is read or written.
func (f *File) Source() Source {
	if f.key == nil {
		return ""
	}
	return f.key.source
}

// Read decodes the file's content. See [IsLocked] for its errors.
func (f *File) Read(ctx context.Context, into any) error {
	text, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if folder, err := os.Stat(filepath.Dir(f.Path)); err == nil && folder.IsDir() {
			return ErrRemoved
		}
		return ErrMissing
	} else if err != nil {
		return err
	}
	var e envelope
	if err = json.Unmarshal(text, &e); e.Version > Version {
		return fmt.Errorf("a later version of the combiner has stored it, in format %d", e.Version)
	} else if err != nil || e.Version < 1 || len(e.Salt) == 0 || len(e.Check) == 0 {
		return ErrDamaged
	}
	k, err := f.Keys.find(ctx, e.Key, e.KeyFile)
	if err != nil {
		return err
	}
	sealer, _, check := f.Keys.derive(k, e.Salt)
	if !bytes.Equal(check, e.Check) {
		return fmt.Errorf("%s is not the key that it was stored with", k.place())
	}
	content, err := sealer.Open(nil, nil, e.Sealed, []byte(f.Label))
	if err != nil || json.Unmarshal(content, into) != nil {
		return ErrDamaged
	}
	f.key = k
	return nil
}

// Write replaces the file, and returns once that is on the disk. It keeps the key
// that the file has, unless Rekey has been called.
func (f *File) Write(ctx context.Context, value any) (err error) {
	if f.key == nil {
		if f.key, err = f.Keys.best(ctx); err != nil {
			return err
		}
	}
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	e := envelope{Version: Version, Key: f.key.source, KeyFile: f.key.path}
	sealer, salt, check := f.Keys.derive(f.key, nil)
	e.Salt, e.Check, e.Sealed = salt, check, sealer.Seal(nil, nil, content, []byte(f.Label))
	text, _ := json.Marshal(e) // strings and bytes always encode
	return writePrivate(f.Path, append(text, '\n'))
}

// Rekey makes the next Write choose the best key that there is by then.
func (f *File) Rekey() { f.key = nil }

// Remove deletes the file, if there is one, even if it is locked.
func (f *File) Remove() error {
	f.key = nil
	if err := os.RemoveAll(f.Path); !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	return nil
}

// Exclude keeps other daemons from changing the file, until release is called.
func (f *File) Exclude(ctx context.Context) (release func(), _ error) {
	return lockFolder(ctx, filepath.Dir(f.Path))
}

// lockFolder fails only if ctx ends. A folder that does not exist has nothing to
// protect, and not every file system can lock.
func lockFolder(ctx context.Context, dir string) (release func(), _ error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, 10*time.Millisecond)
	if ctx.Err() != nil {
		_ = lock.Close()
		return nil, context.Cause(ctx)
	}
	return func() { _ = lock.Close() }, nil
}

func writePrivate(path string, text []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	} else if err := renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil { // or a power cut could bring back a token that has been replaced
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}
