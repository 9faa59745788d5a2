package gateway

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"baihu/internal/channel"
	"baihu/internal/config"
	"baihu/internal/secret"
)

type recordingDaemon struct {
	*fixedAccess
	delivered []string
}

func (d *recordingDaemon) Deliver(name string, body []byte) error {
	d.delivered = append(d.delivered, name+" "+string(body))
	return nil
}

func TestG4NewServiceGetsOnlySignedDeliveriesFromItsDescriptorAlone(t *testing.T) {
	pigeon := channel.Kind{
		Name: "pigeon", Keys: []channel.Key{{Name: "ring_secret"}}, Allowlist: "lofts", ID: channel.NumericID,
		Webhook: &channel.Webhook{
			Path: "/pigeon", SignatureHeader: "X-Ring", SigningKey: "ring_secret",
			Signed: func(key secret.Value, body []byte, signature string) bool {
				return signature == key.Reveal()+string(body)
			},
		},
	}
	for _, c := range []struct {
		key, signature string
		status         int
	}{{"gold", "goldcoo", 200}, {"gold", "tincoo", 403}, {"gold", "", 403}, {"", "coo", 403}} {
		home := t.TempDir()
		if err := os.WriteFile(config.Path(home), []byte("[channels_config.pigeon]\nlofts = [7]\nring_secret = '"+c.key+"'"), 0o600); err != nil {
			t.Fatal(err)
		}
		getenv := func(name string) string { return map[string]string{"BAIHU_HOME": home}[name] }
		cfg, _, err := config.Load(config.Options{Getenv: getenv, Channels: []config.ChannelSection{pigeon.Section()}})
		if err != nil {
			t.Fatal(err)
		}
		daemon := &recordingDaemon{fixedAccess: &fixedAccess{Config: cfg}}
		server := httptest.NewServer(New(daemon, []channel.Kind{pigeon}, nil, nil, slog.New(slog.DiscardHandler)))
		request, _ := http.NewRequest(http.MethodPost, server.URL+"/pigeon", strings.NewReader("coo"))
		request.Header.Set("X-Ring", c.signature)
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		server.Close()
		if response.StatusCode != c.status || slices.Contains(daemon.delivered, "pigeon coo") != (c.status == 200) {
			t.Errorf("%+v gives %d, and delivers %q", c, response.StatusCode, daemon.delivered)
		}
	}
}
