package gateway_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
)

func TestOneInstancePerStateDirectory(t *testing.T) {
	s := serve(t, "")
	s.owner.Run("gateway", "--port", "0").Want(1, "already running")
	s.wantPart("gateway", true, s.URL)
	s.Signal(os.Kill)
	s.owner.Run("status").Want(0, "not running")
}

func TestStatusLogAndMetricsTellTheTruthAndNoSecret(t *testing.T) {
	s := serve(t, "")
	failed := s.Do("POST", "/webhook", `{"message":"fail"}`).Want(502, "no good")
	s.wantPart("model", false, "no good")
	shown := s.owner.Run("status").Want(0, "UNHEALTHY").Stdout + failed.Body
	s.Do("POST", "/webhook", `{"message":"hi","conversation":"`+modeltest.DefaultKey+`"}`).Want(200)
	s.wantPart("model", true, "answering")

	parser := expfmt.NewTextParser(model.LegacyValidation)
	text := s.Do("GET", "/metrics", "").Want(200, `baihu_turns_total{outcome="answered"} 1`, `{outcome="failed"} 1`, `{part="model"} 1`).Body
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for name := range families {
		harness.WantText(t, manual(t), "`"+name)
	}

	s.Expect("a turn failed", "a turn is done", "\n")
	for line := range strings.Lines(s.Raw()) {
		if !json.Valid([]byte(line)) && !strings.HasPrefix(line, "listening on ") && !strings.HasPrefix(line, "pairing code: ") {
			t.Errorf("not JSON: %s", line)
		}
	}
	if shown += s.Raw() + text; strings.Contains(shown, modeltest.DefaultKey) || strings.Contains(shown, s.Token) {
		t.Errorf("a secret is in:\n%s", shown)
	}
}

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../docs/gateway.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReloadKeepsTheOldConfigurationIfTheNewIsBroken(t *testing.T) {
	s := serve(t, "")
	wantModel := func(name string) {
		t.Helper()
		s.Do("POST", "/webhook", `{"message":"hi"}`).Want(200, `"model":"`+name+`"`)
	}
	s.edit(modeltest.DefaultModel, "second")
	wantModel("second")
	s.edit("[gateway]", "[gateway]\nalow_public_bind = true")
	s.Expect("alow_public_bind") // No request was needed for it to be noticed.
	s.owner.Run("status").Want(1, "alow_public_bind")
	s.Do("GET", "/metrics", "").Want(200, `{part="config"} 0`)
	s.edit("second", "third")
	wantModel("second")
	s.edit("alow_public_bind = true", "")
	wantModel("third")
	s.wantPart("config", true, "loaded")
	s.owner.Configure("")
	wantModel("third")
	s.wantPart("config", false, "empty")
}

// wantLevel checks what each route reports against what a command may do.
func (s *service) wantLevel(level string) {
	s.t.Helper()
	reply := s.Do("POST", "/webhook", `{"message":"run echo hi"}`).Want(200).Body
	s.Do("GET", "/api/status", "").Want(200, `"level":"`+level+`"`, `"model":"`+modeltest.DefaultModel+`"`)
	if refused := strings.Contains(reply, "readonly"); refused != (level == "readonly") {
		s.t.Errorf("at the level %s a command gives %s", level, reply)
	}
}

func TestA1FaultyEditLowersTheLevelButNeverRaisesIt(t *testing.T) {
	for name, fault := range map[string][2]string{
		"provider":  {`default_provider = "`, `default_provider = "x`},
		"workspace": {"default_provider", "workspace_dir = '/etc'\ndefault_provider"},
		"key":       {"[autonomy]", "[autonomy]\nwork_space_only = true"},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "[autonomy]\nlevel = 'full'\n")
			s.wantLevel("full")
			s.edit(fault[0], fault[1], "'full'", "'readonly'")
			s.wantLevel("readonly")
			s.edit("'readonly'", "'full'")
			s.wantLevel("readonly")
			s.Expect("stays in force, at the level readonly")
			if name == "provider" { // With the other faults, it names the fault and reports nothing.
				s.wantPart("config", false, "readonly")
				s.owner.Run("status", "--json").Want(0, `"readonly"`, modeltest.DefaultModel)
			}
			s.edit(fault[1], fault[0])
			s.wantLevel("full")
		})
	}
}

func TestA1NothingRunsIfALowerLevelCannotBePutInForce(t *testing.T) {
	s := serve(t, "[autonomy]\nlevel = 'full'\n")
	if err := os.RemoveAll(s.owner.Workspace); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, s.owner.Workspace, "no longer a folder", 0o600)
	s.edit("'full'", "'readonly'")
	harness.WantText(t, s.Do("POST", "/webhook", `{"message":"run echo hi"}`).Body, "nothing runs until the level readonly")
	s.Do("GET", "/api/status", "").Want(200, `"level":"readonly"`)
	if len(s.model.Requests()) > 0 {
		t.Error("the model was asked")
	}
}

func TestG4TokenIsRevokedWhileTheModelIsMistyped(t *testing.T) {
	s := serve(t, "")
	s.edit(`default_provider = "`, `default_provider = "x`)
	s.Do("POST", "/webhook", `{"message":"hi"}`).Want(200)
	s.owner.Run("config", "unset", "gateway.paired_tokens").Want(0)
	s.Do("POST", "/webhook", `{"message":"hi"}`).Want(401)
}
