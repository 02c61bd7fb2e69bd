package container

import (
	"archive/tar"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// LocalUser is a user of the image who is to have the ids of a user of the host,
// as a dev container's does. Its tools build an image for that, and we may not.
type LocalUser struct {
	Name     string
	UID, GID int
}

// flags returns those that give the user their new ids and keep their groups. An
// id that the image has given to another stays as it is.
func (u LocalUser) flags(passwd, group string) []string {
	const name, id, primaryGroup, members, home = 0, 2, 3, 3, 5
	rows := func(text string, fields int) (all [][]string) {
		for line := range strings.Lines(text) {
			if row := strings.Split(strings.TrimSpace(line), ":"); len(row) >= fields {
				all = append(all, row)
			}
		}
		return all
	}
	find := func(rows [][]string, field int, value string) int {
		return slices.IndexFunc(rows, func(row []string) bool { return row[field] == value })
	}
	users, groups, uid, gid := rows(passwd, home+1), rows(group, members+1), strconv.Itoa(u.UID), strconv.Itoa(u.GID)
	i := find(users, name, u.Name)
	if i < 0 || users[i][id] != uid && find(users, id, uid) >= 0 {
		return nil
	}
	if find(groups, id, gid) >= 0 {
		gid = users[i][primaryGroup]
	}
	flags := []string{"--user=" + uid + ":" + gid, "--env=HOME=" + users[i][home]}
	for _, g := range groups {
		if slices.Contains(strings.Split(g[members], ","), u.Name) {
			flags = append(flags, "--group-add="+g[id])
		}
	}
	return flags
}

// adoptUser reads the image's users from a container that is never started.
func (l *launch) adoptUser(ctx context.Context) error {
	if l.LocalUser == nil || l.job.DryRun != nil {
		return nil
	}
	name := l.name + "-users"
	create := l.command("create", "--name="+name, "--pull=never", "--network=none", "--entrypoint="+probePath, l.Image)
	if err := l.make(ctx, create, nil, l.command("rm", "--force", "--volumes", name)); err != nil {
		return err
	}
	read := func(path string) string {
		// An image without the file has no such user, which the launch then says.
		archive, _ := process.Step(ctx, l.command("cp", name+":"+path, "-"), nil)
		r := tar.NewReader(strings.NewReader(archive))
		_, _ = r.Next()
		text, _ := io.ReadAll(r)
		return string(text)
	}
	l.Flags = slices.Concat(l.Flags, l.LocalUser.flags(read("/etc/passwd"), read("/etc/group")))
	return nil
}
