package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The recipe of the disk that holds Kubernetes, which Debian does not package.
const (
	clusterPackages = "kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd"
	clusterRecipe   = `set -e
micromamba create -q -y -p "$PWD/env" --override-channels -c conda-forge ` + clusterPackages + `
mkdir programs
for name in etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl; do cp "env/bin/$name" programs; done
mkfs.ext4 -q -O ^has_journal -d programs cluster.img 512M
chmod 644 cluster.img
`
)

// attachCluster links the disk with the cluster's programs into work, and
// builds it if the cache has none. Only the cluster's tests mount it.
func attachCluster(ctx context.Context, cache, work string) error {
	recipe := sha256.Sum256([]byte(clusterRecipe))
	path := filepath.Join(cache, fmt.Sprintf("cluster-%x.img", recipe[:6]))
	if _, err := os.Stat(path); err != nil {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return errors.New("micromamba is missing; it installs these from conda-forge: " + strings.ReplaceAll(clusterPackages, " ", ", "))
		}
		log.Printf("building %s; this is done once", path)
		dir, err := os.MkdirTemp(cache, "build-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if _, err := output(command(ctx, dir, "sh", "-c", clusterRecipe)); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, "cluster.img"), path); err != nil {
			return err
		}
	}
	return os.Symlink(path, filepath.Join(work, "cluster.img"))
}
