package vault

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
)

// KeyVariable is the environment variable that may hold the key.
const KeyVariable = control.TokenKeyVariable

// passphraseRounds stretches a key that a person may have chosen.
const passphraseRounds = 100_000

// Source is where a key is kept. Its values are stored.
type Source string

// The sources, the best first.
const (
	Variable Source = "environment"
	Keyring  Source = "keyring"
	KeyFile  Source = "file"
)

type key struct {
	source Source
	path   string // of a key file
	secret string
}

// place names where the key is, in a sentence.
func (k *key) place() string {
	return map[Source]string{Variable: "$" + KeyVariable, Keyring: "the key in the OS keyring", KeyFile: k.path}[k.source]
}

// Keys finds keys, and makes one if there is none. It is safe for concurrent use.
type Keys struct {
	Variable string // the value of [KeyVariable]
	File     string // where a key is kept if the keyring will not do

	mu     sync.Mutex
	lookUp *keyringCall // the latest

	deriving  sync.Mutex
	salt      []byte            // for all that we write
	stretched map[string][]byte // the variable, by salt
}

// find returns the key that a file was written with.
func (k *Keys) find(ctx context.Context, source Source, path string) (*key, error) {
	switch source {
	case Variable:
		if secret := strings.TrimSpace(k.Variable); secret != "" {
			return &key{source: Variable, secret: secret}, nil
		}
		return nil, fmt.Errorf("its key is $%s, which the combiner was started without", KeyVariable)
	case Keyring:
		found, err := k.fromKeyring(ctx, false)
		if err != nil {
			return nil, fmt.Errorf("its key is in the OS keyring, but %w", err)
		}
		return found, nil
	case KeyFile:
		found, err := readKey(path)
		if errors.Is(err, fs.ErrNotExist) {
			if moved, err := readKey(k.File); err == nil {
				return moved, nil
			}
		}
		if err != nil {
			return nil, fmt.Errorf("its key is in a file that cannot be read: %w", err)
		}
		return found, nil
	}
	return nil, ErrDamaged
}

// best returns the key for a new file.
func (k *Keys) best(ctx context.Context) (*key, error) {
	if found, err := k.find(ctx, Variable, ""); err == nil {
		return found, nil
	}
	// Two daemons must not each make a key.
	if err := os.MkdirAll(filepath.Dir(k.File), 0o700); err != nil {
		return nil, err
	}
	release, err := lockFolder(ctx, filepath.Dir(k.File))
	if err != nil {
		return nil, err
	}
	defer release()
	if found, err := k.fromKeyring(ctx, true); err == nil {
		return found, nil
	}
	if _, err := os.Lstat(k.File); errors.Is(err, fs.ErrNotExist) {
		if err := writePrivate(k.File, []byte(newSecret()+"\n")); err != nil {
			return nil, err
		}
	}
	return readKey(k.File)
}

func newSecret() string { return rand.Text() + rand.Text() }

func readKey(path string) (*key, error) {
	text, err := os.ReadFile(path)
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return &key{KeyFile, path, secret}, err
}

// derive returns the cipher for a file, and the value by which the file knows its
// key. Without a salt it chooses one that is in use, since stretching takes long
// enough to slow a boot if each file needs its own.
func (k *Keys) derive(from *key, salt []byte) (_ cipher.AEAD, used, check []byte) {
	k.deriving.Lock()
	defer k.deriving.Unlock()
	if k.salt == nil {
		k.salt, k.stretched = []byte(cmp.Or(string(salt), rand.Text())), map[string][]byte{}
	}
	if salt == nil {
		salt = k.salt
	}
	// None of these fails with such lengths.
	var derived []byte
	if from.source != Variable {
		derived, _ = pbkdf2.Key(sha512.New, from.secret, salt, 1, sha512.Size)
	} else if derived = k.stretched[string(salt)]; derived == nil {
		derived, _ = pbkdf2.Key(sha512.New, from.secret, salt, passphraseRounds, sha512.Size)
		k.stretched[string(salt)] = derived
	}
	block, _ := aes.NewCipher(derived[:sha512.Size/2])
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer, salt, derived[sha512.Size/2:]
}
