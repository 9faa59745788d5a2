package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// banned holds the packages that the binary must not link, with the reason for each.
var banned = map[string]string{
	"github.com/openai/openai-go":            "18 MiB of binary; package llm speaks the protocol",
	"github.com/anthropics/anthropic-sdk-go": "6 MiB of binary; package llm speaks the protocol",
	"github.com/charmbracelet/glamour":       "23 ms of start-up",
	"github.com/prometheus/client_golang":    "3 MiB resident, for a text format",
	"mvdan.cc/sh/v3/interp":                  "commands run from the tree that the policy checked, not in an interpreter",
	"net/http/pprof":                         "it registers routes that need no token",
	"expvar":                                 "it registers routes that need no token",
	"runtime/cgo":                            "the binary is static",
	"testing":                                "test code",
	"net/http/httptest":                      "test code",
	"baihu/internal/modeltest":               "the product has no fake model",
	"baihu/internal/testenv":                 "test code",
}

func goCommand(t *testing.T, system string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH=amd64")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v", args, err)
	}
	return string(output)
}

func TestNoBannedImports(t *testing.T) {
	for _, system := range []string{"linux", "darwin", "windows"} {
		linked := strings.Fields(goCommand(t, system, "list", "-deps", "."))
		if len(linked) < 100 {
			t.Fatalf("only %d packages are listed", len(linked))
		}
		for _, path := range linked {
			for prefix, reason := range banned {
				if path == prefix || strings.HasPrefix(path, prefix+"/") {
					t.Errorf("%s is linked on %s: %s", path, system, reason)
				}
			}
		}
	}
}

func TestNoReplaceDirectives(t *testing.T) {
	if module := goCommand(t, "linux", "mod", "edit", "-print"); strings.Contains(module, "=>") {
		t.Error("go.mod has a replace directive, which breaks go install")
	}
}
