package main

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// The disk's recipe. Whatever can be set up at boot belongs in init.sh, where a
// change costs no rebuild.
const (
	release  = "trixie"
	packages = "linux-image-cloud-amd64 docker.io docker-cli containerd podman catatonit runc crun runsc bubblewrap " +
		"apparmor strace busybox-static iproute2 iptables kmod procps mount hostname uidmap sudo libcap-ng0 ca-certificates systemd"
	msbPackage   = "@superradcompany/microsandbox-linux-x64-gnu@0.7.2"
	msbIntegrity = "5gmMDYjyGXtx+13rWKeI0/f6x7ecDg6aMFVCupgr23IQODQLuGsbvn70LyXUrT0bOlYhle6i4uum2+AwVKTU8Q=="

	// finish runs with the new root as $1 and msb's archive as $2.
	finish = `set -e
mkdir "$1/lab" "$1/opt/msb"
tar -xzf "$2" -C "$1/opt/msb" --strip-components=1 --no-same-owner
chmod -R a+rX "$1/opt/msb"
chmod 755 "$1/opt/msb/bin/msb"
ln -s /opt/msb/bin/msb "$1/usr/local/bin/msb"
chroot "$1" useradd --create-home --uid 1000 plain
printf '#!/bin/sh\ntar -xf /dev/vdb -C /lab && exec /bin/sh /lab/init.sh\n' >"$1/sbin/lab-init"
chmod 755 "$1/sbin/lab-init"
cp "$1"/boot/vmlinuz-* kernel
cp "$1"/boot/initrd.img-* initrd
mkfs.ext4 -q -O ^has_journal -d "$1" root.img 6G
chmod 644 kernel initrd root.img
`
)

// disk returns the folder that holds root.img, kernel and initrd, and builds
// them if the cache has none for this recipe.
func disk(ctx context.Context, cache string) (string, error) {
	recipe := sha256.Sum256([]byte(release + packages + msbIntegrity + finish))
	dir := filepath.Join(cache, fmt.Sprintf("%s-%x", release, recipe[:6]))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if os.Geteuid() != 0 {
		return "", fmt.Errorf("building the disk needs root, and booting it does not; run once as root with -cache %s", cache)
	}
	if err := need(tool{"mmdebstrap", "mmdebstrap"}, tool{"mkfs.ext4", "e2fsprogs"}, tool{"npm", "npm"}); err != nil {
		return "", err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(cache)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil { // another run built it while we waited
		return dir, nil
	}

	log.Printf("building the disk in %s; this is done once, and takes a few minutes", dir)
	work, err := os.MkdirTemp(cache, "build-")
	if err != nil {
		return "", err
	}
	// A failed mmdebstrap may leave /dev mounted in there.
	defer exec.Command("rm", "-rf", "--one-file-system", work).Run() //nolint:errcheck // a leftover only takes room
	if err := build(ctx, work); err != nil {
		return "", err
	}
	return dir, os.Rename(filepath.Join(work, "disk"), dir)
}

func build(ctx context.Context, work string) error {
	mirror, err := debianArchive(ctx)
	if err != nil {
		return err
	}
	msb, err := fetchMSB(ctx, work)
	if err != nil {
		return err
	}
	root, result := filepath.Join(work, "root"), filepath.Join(work, "disk")
	if err := errors.Join(os.Chmod(work, 0o755), os.Mkdir(result, 0o755)); err != nil {
		return err
	}
	if _, err := output(command(ctx, work, "mmdebstrap", "--variant=apt", "--architectures=amd64", "--keyring=/usr/share/keyrings",
		"--include="+packages, release, root, "deb "+mirror+" "+release+" main")); err != nil {
		return err
	}
	_, err = output(command(ctx, result, "sh", "-c", finish, "sh", root, msb))
	return err
}

// debianArchive returns the archive that this machine's apt uses.
func debianArchive(ctx context.Context) (string, error) {
	if mirror := os.Getenv("LAB_MIRROR"); mirror != "" {
		return mirror, nil
	}
	uris, _ := output(command(ctx, "", "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")) // none is reported below
	if list := strings.Fields(uris); len(list) > 0 {
		return list[0], nil
	}
	return "", errors.New("apt knows no Debian archive here; run apt-get update, or set LAB_MIRROR to one")
}

func fetchMSB(ctx context.Context, work string) (string, error) {
	name, err := output(command(ctx, work, "npm", "pack", "--silent", "--ignore-scripts", msbPackage))
	if err != nil {
		return "", err
	}
	path := filepath.Join(work, strings.TrimSpace(name))
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if sum := sha512.Sum512(data); base64.StdEncoding.EncodeToString(sum[:]) != msbIntegrity {
		return "", fmt.Errorf("%s does not have the checksum that the recipe pins", msbPackage)
	}
	return path, nil
}
