package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpcombiner/mcp-combiner/combiner/control"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/store"
	"github.com/mcpcombiner/mcp-combiner/combiner/internal/wire"
)

// pinsBucket maps a server to an object of its approved tools, by their own
// names. Each is the text of its definition, as a string, so that the digest is
// taken of the very bytes that were approved.
const pinsBucket = "pins"

// ErrReviewOutdated refuses an approval of tools that the user has not seen.
var ErrReviewOutdated = errors.New("the server's tools have changed again since they were shown; review them anew")

func (g *Gateway) approvedDefinitions(server string) map[string]wire.Raw {
	definitions := map[string]wire.Raw{}
	for name, text := range wire.Raw(g.options.Store.Get(pinsBucket, server)).Object().All() {
		definitions[name] = wire.Raw(text.Text())
	}
	return definitions
}

// approvedLocked returns the digests of a server's approved tools.
func (g *Gateway) approvedLocked(server string) *map[string]string {
	if g.approved[server] == nil {
		digests := map[string]string{}
		for name, definition := range g.approvedDefinitions(server) {
			digests[name] = definition.Digest()
		}
		g.approved[server] = &digests
	}
	return g.approved[server]
}

// ReviewPin returns how a pinned server's tools differ from those approved.
func (g *Gateway) ReviewPin(ctx context.Context, server string) (*control.PinReview, error) {
	review, _, err := g.reviewPin(ctx, server)
	return review, err
}

// reviewPin also returns the value that approving would store.
func (g *Gateway) reviewPin(ctx context.Context, server string) (_ *control.PinReview, value wire.Raw, _ error) {
	snap := g.settled(ctx)
	if snap.servers[server] == nil {
		return nil, nil, ServerNotFound(server)
	} else if !snap.Section(server).Def.Pin {
		return nil, nil, fmt.Errorf(`server '%s' is not pinned; set "pin": true for it in servers.json`, server)
	} else if err := snap.servers[server].Wake(ctx); err != nil {
		return nil, nil, err
	}

	review := &control.PinReview{Server: server, Changes: []control.PinChange{}}
	approved, current := g.approvedDefinitions(server), map[string]string{}
	for _, tool := range g.fresh().Tools(server) {
		definition := tool.Definition()
		if current[tool.Own] = string(definition); string(definition) != string(approved[tool.Own]) {
			review.Changes = append(review.Changes, control.PinChange{Tool: tool.Own, Approved: []byte(approved[tool.Own]), Current: []byte(definition)})
		}
		delete(approved, tool.Own)
	}
	for _, name := range slices.Sorted(maps.Keys(approved)) {
		review.Changes = append(review.Changes, control.PinChange{Tool: name, Approved: []byte(approved[name])})
	}
	value = wire.Marshal(current)
	review.Digest = value.Digest()
	return review, value, nil
}

// ApprovePin approves a server's tools, if they are still those of the review
// with this digest, and returns that review.
func (g *Gateway) ApprovePin(ctx context.Context, server, digest string) (*control.PinReview, error) {
	review, value, err := g.reviewPin(ctx, server)
	if err != nil {
		return nil, err
	} else if review.Digest != digest {
		return nil, ErrReviewOutdated
	}
	if err := g.options.Store.Commit(store.Change{Bucket: pinsBucket, Name: server, Value: string(value)}); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.approved, server)
	observer{g}.ListingChanged()
	g.freshLocked()
	return review, nil
}
