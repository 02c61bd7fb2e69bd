package update

import (
	"context"
	"errors"
	"strings"

	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// fromTags adds the releases among a repository's tags. Tags such as
// v1.7.0-dev, CC-0.8.1 and v0 are not releases.
func (u *updater) fromTags(ctx context.Context, p *upstream.Project) error {
	tags, err := gitrepo.RemoteTags(ctx, strings.TrimSuffix(u.Git, "/")+"/"+p.Repository+".git")
	if err != nil {
		return err
	}
	var releases []upstream.Release
	for _, tag := range tags {
		if v, err := version.Parse(tag.Name); err == nil && strings.Contains(tag.Name, ".") && p.Numbers(v) {
			releases = append(releases, upstream.Release{Version: v, Date: tag.Date, Commit: tag.Commit[:12]})
		}
	}
	if len(releases) == 0 {
		return errors.New("the repository has no release tags")
	}
	p.AddReleases(releases, u.today())
	return nil
}
