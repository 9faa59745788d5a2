package channel

import (
	"errors"
	"fmt"
	"net/url"
	"sync"

	"baihu/internal/config"
	"baihu/internal/secret"
)

// Webhook is how a service delivers to the gateway. Its routes need no token, so the gateway passes on
// only what is signed (G4).
type Webhook struct {
	// Path takes deliveries by POST.
	Path string
	// SignatureHeader holds a signature that was made with the setting called SigningKey.
	SignatureHeader, SigningKey string
	// Signed reports whether signature is right for body.
	Signed func(key secret.Value, body []byte, signature string) bool
	// Challenge, if set, answers the GET by which the service learns that the address is the owner's.
	Challenge func(config.Channel, url.Values) (answer string, _ error)
}

// The ways in which a signed delivery is turned away.
var (
	ErrNotListening = errors.New("the channel is not running")
	ErrMalformed    = errors.New("the delivery is not in the service's format")
)

// Relay takes signed deliveries from the gateway to whichever channels are listening at the moment.
type Relay struct {
	// mu is held for reading while a delivery is passed on.
	mu     sync.RWMutex
	takers map[string]func(body []byte) error
}

// Deliver returns once the channel called name has stored what body holds.
func (r *Relay) Deliver(name string, body []byte) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	take := r.takers[name]
	if take == nil {
		return fmt.Errorf("%s: %w", name, ErrNotListening)
	}
	return take(body)
}

func (r *Relay) set(name string, take func([]byte) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.takers == nil {
		r.takers = map[string]func([]byte) error{}
	}
	r.takers[name] = take
}

// TakeDeliveries implements [Listener].
func (b *bot) TakeDeliveries(take func(body []byte) error) (stop func()) {
	b.Relay.set(b.Name, take)
	return func() { b.Relay.set(b.Name, nil) }
}
