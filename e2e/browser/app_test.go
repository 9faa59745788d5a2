//go:build linux

package browser

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"baihu/e2e/harness"
)

// startDjango serves Django's own admin site, with a user admin and an action that exports.
func startDjango(t testing.TB) (address string) {
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import django").Run() != nil {
		t.Skip("needs Django; .ci/run installs it")
	}
	dir := t.TempDir()
	free, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = free.Addr().String()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(python, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "DJANGO_SUPERUSER_PASSWORD="+password)
		return cmd
	}
	for _, line := range []string{"-m django startproject site1 .", "manage.py migrate", "manage.py createsuperuser --noinput --username admin --email admin@site.example"} {
		if output, err := command(strings.Fields(line)...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", line, err, output)
		}
	}
	harness.WriteFile(t, filepath.Join(dir, "site1", "urls.py"), exportAction, 0o600)
	server := command("manage.py", "runserver", "--noreload", address)
	free.Close()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait() })
	harness.Eventually(t, "Django listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

const exportAction = `from django.contrib import admin
from django.http import HttpResponse
from django.urls import path

def export(model_admin, request, chosen):
    return HttpResponse("\n".join(map(str, chosen)), headers={"Content-Disposition": "attachment; filename=groups.csv"})

admin.site.add_action(export)
urlpatterns = [path("admin/", admin.site.urls)]
`

func TestSignsInFillsAFormAndDownloads(t *testing.T) {
	inBothTiers(t, func(t *testing.T, tier string) {
		address := startDjango(t)
		o, site := newOwner(t, setup{tier: tier, allowed: []string{address}}), "http://"+address+"/admin/"
		o.Pipe(password, "browser", "login", site, "--username", "admin", "--name", "django").Want(0)
		o.chat()("add a group, and export it", []string{"would be signed in to " + address, "y"},
			open(site, `secret "django"`), do("type", "Username", "admin", ""), with("type", "Password", "secret", "django", ""), click("Log in", "Site administration"),
			click("Add]", "Add group"), do("type", "Name", "编辑", ""), click("Save]", "was added successfully"),
			click("_selected_action", "1 of 1 selected"), do("select", "Action", "Export", ""), do("download", "Go", "", "as downloads/groups.csv"))
		if got := o.Read("downloads/groups.csv"); got != "编辑" {
			t.Errorf("the download is %q", got)
		}
		o.Run("browser", "allow", site).Want(0)
		o.say("in another process", open(site, "Site administration"))
	})
}
