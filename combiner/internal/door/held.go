package door

import (
	"errors"
	"io"
	"sync"
)

// heldText is a request's body that knows whether any of it has left.
type heldText struct {
	io.Reader
	taken func() // called before the first byte leaves

	once      sync.Once
	retracted bool
}

func (t *heldText) Read(p []byte) (int, error) {
	if t.once.Do(t.taken); t.retracted {
		return 0, errors.New("the request was retracted")
	}
	return t.Reader.Read(p)
}

// retract makes sure that nothing leaves, unless it is too late, and reports which.
func (t *heldText) retract() bool {
	t.once.Do(func() { t.retracted = true })
	return t.retracted
}
