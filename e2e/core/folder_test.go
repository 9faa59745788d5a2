//go:build unix

package core

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/modeltest"
)

// inProject is an owner who has chatted in a project, and is in its folder.
func inProject(t *testing.T) (_ *harness.Owner, project string) {
	model := modeltest.StartScript(t, func(modeltest.Request) modeltest.Reply { return modeltest.Text("ok") }, modeltest.Options{})
	o := harness.NewOwner(t).Configure(model.TOML(modeltest.OpenAI))
	project = filepath.Join(o.Home, "app")
	harness.WriteFile(t, project+"/in-the-project", "", 0o644)
	o.Write("in-the-usual-place", "")
	o.Prepare = func(cmd *exec.Cmd) { cmd.Dir = project }
	o.Run(".", "-m", "hello").Want(0)
	return o, project
}

func typed(o *harness.Owner, args ...string) string {
	p := o.Terminal(args...)
	p.Wait()
	return p.Text()
}

func TestTypedCommandsFollowTheChatAndScriptsDoNot(t *testing.T) {
	o, project := inProject(t)
	o.Run("grants", "add", "sort").Want(0, "In "+project+",")
	harness.WantText(t, typed(o, "exec", "ls"), "in-the-project", "where you have chatted")
	harness.WantText(t, typed(o, "policy", "check", "sort"), "allow")
	harness.WantText(t, typed(o, "agent", "-m", "again"), "workspace "+project)
	harness.WantText(t, typed(o, "exec", "ls", "--workspace", o.Workspace), "in-the-usual-place")

	o.Run("exec", "ls").Want(0, "in-the-usual-place")
	o.Run("policy", "check", "sort").Want(0, "ask")
	o.Prepare = func(cmd *exec.Cmd) { // A script that is started on a terminal.
		cmd.Dir, cmd.Path, cmd.Args = project, "/bin/sh", append([]string{"sh", "-c", `"$@"; true`, "sh"}, cmd.Args...)
	}
	harness.WantText(t, typed(o, "exec", "ls"), "in-the-usual-place")
}

func TestS2ABackupIsNotLeftWhereTheAgentOrGitWouldFindIt(t *testing.T) {
	o, project := inProject(t)
	o.Run("backup").Want(1, "cannot go in a workspace")
	o.Run("backup", o.Workspace).Want(1, "cannot go in a workspace")
	other := filepath.Join(o.Home, "other")
	harness.WriteFile(t, other+"/.git/HEAD", "", 0o644)
	o.Prepare = func(cmd *exec.Cmd) { cmd.Dir = other }
	harness.WantText(t, typed(o, "backup"), filepath.Join(o.Home, "baihu-2"))
	for _, folder := range []string{project, other} {
		if left, _ := filepath.Glob(folder + "/*.gz"); left != nil {
			t.Error(left)
		}
	}
}

func TestTheRustProgramsActionLimitIsRaisedOnlyWithAYes(t *testing.T) {
	for answer, limit := range map[string]string{"": "600", "n": "20"} {
		o := harness.NewOwner(t).Configure(modeltest.Start(t).TOML(modeltest.OpenAI) + "[autonomy]\nmax_actions_per_hour = 20\n[runtime]\nkind = 'native'\n")
		for first := range 2 {
			p := o.Terminal()
			if first == 0 {
				p.Expect("Allow the usual 600? [Y/n]")
				p.Type(answer + "\r")
			}
			p.Expect("/help", "> ")
			p.Type("/exit\r")
			p.Wait()
			o.Run("config", "get", "autonomy.max_actions_per_hour").Want(0, limit)
		}
	}
}

func TestTheDaemonRotatesTheLogThatLaunchdGivesIt(t *testing.T) {
	o := harness.NewOwner(t).Configure(modeltest.Start(t).TOML(modeltest.OpenAI))
	path, old := o.State+"/daemon.log", strings.Repeat("x", 8<<20-10)
	harness.WriteFile(t, path, old, 0o600)
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	daemon := o.Command("daemon", "--port", "0")
	if daemon.Stdout, daemon.Stderr = log, log; daemon.Start() != nil {
		t.Fatal("it did not start")
	}
	t.Cleanup(func() { _ = daemon.Wait() })
	harness.Eventually(t, "the log starts anew", func() bool {
		now, _ := os.ReadFile(path)
		return strings.HasPrefix(string(now), `{"time"`)
	})
	if kept, _ := os.ReadFile(path + ".1"); !strings.HasPrefix(string(kept), old) {
		t.Error("the older log was not kept")
	}
}
