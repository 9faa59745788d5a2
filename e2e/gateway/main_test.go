package gateway_test

import (
	"testing"

	"baihu/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestHealthIsBare(t *testing.T) {
	d := harness.NewOwner(t).Daemon()
	if got := d.Do("GET", "/health", "", "Authorization", "").Want(200).Body; got != `{"status":"ok"}` {
		t.Fatal(got)
	}
}
