package container

import (
	"strings"
	"testing"
)

func TestLocalUserTakesOnlyFreeIDs(t *testing.T) {
	const passwd, group = "root:x:0:0::/root:/bin/sh\nubuntu:x:1000:1000::/u:/bin/sh\ndev:x:1001:1001::/d:/bin/sh\n", "ubuntu:x:1000:\ndocker:x:99:a,dev\n"
	for user, want := range map[LocalUser]string{
		{"dev", 500, 500}: "--user=500:500 --env=HOME=/d --group-add=99", {"dev", 500, 1000}: "--user=500:1001 --env=HOME=/d --group-add=99",
		{"dev", 1000, 1000}: "", {"absent", 500, 500}: "",
	} {
		if got := strings.Join(user.flags(passwd, group), " "); got != want {
			t.Errorf("%v: got %q, want %q", user, got, want)
		}
	}
}
