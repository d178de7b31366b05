package editor

import (
	"fmt"
	"time"
)

const (
	// maxTextBytes limits what one call reads, edits or writes. Even if JSON has
	// to escape every byte, the result fits in a message to the daemon.
	maxTextBytes = 16 << 20
	// maxBatchBytes limits the files of read_files together, which are sent twice.
	maxBatchBytes = 8 << 20
	// maxMessageBytes is above the daemon's own limit, as passing it ends the session.
	maxMessageBytes = 128 << 20

	maxPaths            = 100 // in one call
	maxDiagnostics      = 10_000
	maxEditDiagnostics  = 100     // reported after an edit, the most severe first
	maxUserChangesRunes = 100_000 // of the diff that tells an agent how the user changed its edit
	maxReviewedPlaces   = 2000    // in one diff; the editor freezes while it works out many more
	maxWaiting          = 100     // calls that wait for the user
	maxChats            = 1000
	maxRemembered       = 10_000 // paths and buffers for each chat

	refusalLasts          = 5 * time.Minute
	anonymousRefusalLasts = 30 * time.Second // shorter, as it holds for all chats of one call
	maxRefusals           = 3                // within refusalLasts; then no new chat may ask

	progressEvery   = 5 * time.Second
	diagnosticsWait = 2 * time.Second
)

func errTooLarge(what, remedy string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB%s", what, maxTextBytes>>20, remedy)
}

func checkPathCount(paths []string) error {
	if len(paths) == 0 || len(paths) > maxPaths {
		return fmt.Errorf("paths has %d items; the limit is 1 to %d", len(paths), maxPaths)
	}
	return nil
}
