// Package push wakes a browser through its maker's push service (RFC 8030 and 8292). A push has no content,
// so the service learns only that there was one.
package push

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Subscription is where a browser can be woken.
type Subscription struct {
	Endpoint string `json:"endpoint"`
	// Contact is an https URL that stands for the sender. Apple's service demands one.
	Contact string `json:"contact"`
}

// Key signs the pushes to one browser.
type Key struct{ private *ecdsa.PrivateKey }

// KeyOf derives a key from a client's token, so that there is no other secret to keep, and none outlasts the token.
func KeyOf(token string) Key {
	for round := 0; ; round++ { // One value in four billion is no key.
		raw, _ := hkdf.Key(sha256.New, []byte(token), nil, "baihu push "+strconv.Itoa(round), 32)
		if private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw); err == nil {
			return Key{private}
		}
	}
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

// Public is what the browser subscribes with.
func (k Key) Public() string {
	point, _ := k.private.PublicKey.Bytes() // It is on its curve.
	return encode(point)
}

func (k Key) authorization(service *url.URL, contact string) (string, error) {
	claims, _ := json.Marshal(map[string]any{"aud": service.Scheme + "://" + service.Host, "sub": contact, "exp": time.Now().Add(time.Hour).Unix()})
	signed := encode([]byte(`{"typ":"JWT","alg":"ES256"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, k.private, digest[:])
	if err != nil {
		return "", err
	}
	signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	return "vapid t=" + signed + "." + encode(signature) + ", k=" + k.Public(), nil
}

// ErrGone says that the browser has ended the subscription.
var ErrGone = errors.New("the subscription has ended")

// Send leaves a push with the service, which drops it if the browser cannot be reached until it expires.
func (k Key) Send(ctx context.Context, client *http.Client, to Subscription, expires time.Time) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Endpoint, nil)
	if err != nil {
		return err
	}
	authorization, err := k.authorization(request.URL, to.Contact)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", authorization)
	request.Header.Set("TTL", strconv.Itoa(max(int(time.Until(expires).Seconds()), 0)))
	request.Header.Set("Urgency", "high")
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // The rest is the browser's private address.
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound || status == http.StatusGone:
		return ErrGone
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return nil
}
