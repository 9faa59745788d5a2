//go:build linux

package sandbox

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"baihu/e2e/harness"
	"baihu/internal/doctor"
)

func (b *box) examine(status int) (report doctor.Report) {
	b.T.Helper()
	check(json.Unmarshal([]byte(b.Run("doctor", "--json", "--offline").Want(status).Stdout), &report))
	return report
}

func TestDoctorProvesTheTier(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		report := b.examine(0)
		held := slices.DeleteFunc(report.Checks, func(c doctor.Check) bool { return c.Area != "sandbox" || c.Result != doctor.Held })
		if string(report.Tier) != b.tier || !report.OK || len(held) < 9 || (report.Improve == "") != (b.tier == "namespaces") {
			t.Errorf("got %+v", report)
		}
		result := b.Run("doctor", "--offline").Want(0, "a command cannot read a file outside", "The sandbox tier is "+b.tier, "cannot promise")
		if b.tier == "landlock" {
			result.Want(0, "baihu doctor --apparmor", "whether a file outside exists")
		}
	})
}

func TestDoctorFails(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid()})
	wantFailed := func(what string) {
		t.Helper()
		if report := b.examine(1); !slices.ContainsFunc(report.Checks, func(c doctor.Check) bool { return c.Result == doctor.Failed && c.What == what }) {
			t.Errorf("%q did not fail: %+v", what, report)
		}
		b.Run("doctor", "--offline").Want(1, "FAILED")
	}
	b.allow("levl = 'full'")
	wantFailed("the configuration loads")
	b.Configure("workspace_dir = '" + b.Home + "'")
	wantFailed("the workspace and network settings are usable")
	b.Configure("default_provider = 'ollama'\ndefault_model = 'absent'")
	b.Run("doctor").Want(1, "FAILED", "the model answers:")

	// Removals seem to work and do nothing, so what the doctor plants stays.
	b.allow("")
	b.Faked = []uint32{unix.SYS_UNLINKAT}
	wantFailed("a planted .envrc and git hook are taken back")
}

func TestC8WithNoSandboxEachCommandNeedsApproval(t *testing.T) {
	eachUser(t, func(t *testing.T, m machine) {
		m.NoNamespaces, m.NoLandlock = true, true
		b := newBox(t, m)
		for _, settings := range []string{"", "allowed_commands = ['*']", "level = 'full'\nallowed_commands = ['*']"} {
			b.Configure("[autonomy]\n" + settings)
			b.exec("echo ran").Want(126, "no kernel sandbox works here", "namespaces: ", "landlock: ")
		}
		b.allow("")
		b.Write("file", "it ran")
		for key, status := range map[string]int{"o": 0, "n": 126} {
			p := b.Terminal("exec", "cat file")
			p.Expect("no kernel sandbox works here", "[o]nce, [N]o: ")
			if p.Type(key + "\r"); p.Wait() != status || strings.Contains(p.Text(), "it ran") != (status == 0) {
				t.Errorf("after %s:\n%s", key, p.Text())
			}
		}
		if report := b.examine(0); report.Tier != "none" {
			t.Errorf("got %+v", report)
		}
		b.Run("doctor", "--offline").Want(0, "warning", "The sandbox tier is none", "all your rights", "A better tier was not used")
	})
}

func TestC7R2WithNoSandboxEveryChangeCountsAsTheCommands(t *testing.T) {
	b := newBox(t, machine{UID: os.Geteuid(), NoNamespaces: true, NoLandlock: true})
	b.Write("plant.sh", "sleep .05; echo planted >.envrc; echo made >made")
	p := b.Terminal("exec", "sh plant.sh")
	answer(p, "o")
	p.Expect("+planted")
	answer(p, "n")
	p.Wait()
	b.wantFiles(".envrc", "", "made", "made")
	b.Run("undo").Want(0, "1 path(s) restored: made.")
}

func TestC8AFailingProofLeavesTheTierUnused(t *testing.T) {
	for name, c := range map[string]struct {
		tier  string
		faked uint32
		want  string
	}{
		"no Landlock rules": {"landlock", unix.SYS_LANDLOCK_RESTRICT_SELF, "could read a file outside"},
		"no new root":       {"namespaces", unix.SYS_PIVOT_ROOT, ""},
		"no filter":         {"namespaces", unix.SYS_SECCOMP, "could use a Unix socket"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, machine{UID: os.Geteuid(), Faked: []uint32{c.faked}}).needTier(c.tier)
			b.allow("[sandbox]\ntier = '" + c.tier + "'")
			b.exec("echo ran").Want(126, "no kernel sandbox works here", c.tier+": the proof failed", c.want)
		})
	}
}

func TestTheShippedAppArmorProfileIsTheDoctors(t *testing.T) {
	printed := harness.NewOwner(t).Run("doctor", "--apparmor").Want(0, harness.Binary).Stdout
	if shipped := string(must(os.ReadFile("../../deploy/apparmor/baihu"))); strings.Replace(printed, harness.Binary, "/usr/local/bin/baihu", 1) != shipped {
		t.Errorf("the doctor prints\n%s", printed)
	}
}
