//go:build release && linux

package release

import (
	"os/exec"
	"testing"

	"baihu/e2e/harness"
)

func serve(t *testing.T, dir, script string) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec "+script+" >>log 2>&1")
	cmd.Dir = dir
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
}

func TestKubernetesAdmitsThePodAsRestricted(t *testing.T) {
	dir := t.TempDir()
	sh(t, `command -v etcd kube-apiserver kubectl; cd "$1"; openssl genrsa -out key 2048; echo decoy,admin,1,system:masters >tokens`, dir)
	defer func() {
		if t.Failed() {
			t.Log(sh(t, `tail -n 20 "$1"/log`, dir))
		}
	}()
	serve(t, dir, "etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379")
	serve(t, dir, "kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir . --bind-address 127.0.0.1 --advertise-address 192.0.2.1 "+
		"--endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 --token-auth-file tokens --disable-admission-plugins ServiceAccount "+
		"--service-account-key-file key --service-account-signing-key-file key --service-account-issuer test")
	const kubectl = `export HOME=$1; k() { kubectl -s https://127.0.0.1:6443 --certificate-authority "$HOME/apiserver.crt" --token decoy -n baihu "$@"; }; `
	harness.Eventually(t, "the API server is ready", func() bool { _, err := try(kubectl+"k get --raw /readyz", dir); return err == nil })

	harness.WantText(t, sh(t, kubectl+"k apply --validate=strict --warnings-as-errors -k deploy/kubernetes", dir),
		"namespace/baihu created", "service/baihu created", "statefulset.apps/baihu created", "networkpolicy.networking.k8s.io/baihu created")
	// No controller runs, so the pod is made as the StatefulSet's would make it.
	const pod = `spec=$(k get statefulset baihu -o jsonpath='{.spec.template.spec}' | sed "$2")
		echo '{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"baihu-"},"spec":{"volumes":[{"name":"state","persistentVolumeClaim":{"claimName":"state"}}],'"${spec#?}}" | k create -f -`
	harness.WantText(t, sh(t, kubectl+pod, dir, ""), "created")
	refusal, _ := try(kubectl+pod, dir, `s/"allowPrivilegeEscalation":false/"allowPrivilegeEscalation":true/`)
	harness.WantText(t, refusal, `violates PodSecurity "restricted`)
}
