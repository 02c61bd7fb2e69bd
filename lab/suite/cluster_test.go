//go:build lab

package suite

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"testing"
	"time"

	kubeimage "github.com/sandgauge/sandgauge/internal/collect/kube/image"
	"github.com/sandgauge/sandgauge/lab/planted"
)

const (
	clusterDir = "/run/kube"
	// asAdmin opens a script that may do anything in the cluster.
	asAdmin = "cd " + clusterDir + "; export KUBECONFIG=" + clusterDir + "/admin.conf; "
)

//go:embed cluster.sh
var clusterScript string

// clusterObjects are a class for each handler, one that is not what it says, a
// node that never comes up, and a namespace that admits only hardened pods.
const clusterObjects = `
{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "crun"}, "handler": "crun"}
{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"}, "handler": "runsc"}
{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}, "handler": "runc"}
{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-down", "labels": {"pool": "green"}}}
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
`

// startCluster runs a cluster until the test ends, since an idle one would slow
// all other tests. One that was started by hand is used, and left running.
func startCluster(t *testing.T) {
	if _, err := os.Stat(clusterDir); err == nil {
		return
	}
	busybox, err := os.ReadFile("/usr/bin/busybox")
	var pause bytes.Buffer
	_, packErr := kubeimage.Write(&pause, "localhost/pause:1", kubeimage.Platform{
		Arch: "amd64", Programs: map[string][]byte{"/busybox": busybox}, Entrypoint: []string{"/busybox", "sleep", "86400"},
	})
	if err := errors.Join(err, packErr, os.Mkdir(clusterDir, 0o700), os.WriteFile(clusterDir+"/pause.tar", pause.Bytes(), 0o600), writeCertificate()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(root.sh(t, "tail -n 5 "+clusterDir+"/*.log | cut -c-300"))
		}
		root.sh(t, "kill -9 $(cat "+clusterDir+"/pids) || true; rm /usr/local/bin/kubectl")
	})
	root.sh(t, "cd "+clusterDir+"; address="+planted.Address+"\n"+clusterScript)
	root.sh(t, asAdmin+"kubectl create --validate=false -f - <<END"+clusterObjects+"END")
}

// writeCertificate makes the one key that all of the cluster uses.
func writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		NotAfter: time.Now().AddDate(0, 0, 1), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "lab"
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalECPrivateKey(key)
	write := func(name, kind string, data []byte) error {
		return os.WriteFile(clusterDir+"/"+name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600)
	}
	return errors.Join(certErr, keyErr, write("cert.pem", "CERTIFICATE", cert), write("key.pem", "EC PRIVATE KEY", private))
}
