package harness

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// noOllama returns the address of a server of the test's own that is not Ollama, so that the default
// port is never tried.
func noOllama(t testing.TB) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.URL
}
