package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// ErrNoImage reports an image that would have to be fetched.
var ErrNoImage = errors.New("the image is not on this host, and nothing is fetched unless you pass --pull")

// ImageConfig is what an image says of its containers.
type ImageConfig struct {
	User   string
	Labels map[string]string
}

func lacksImage(err error) bool { return process.Said(err, "no such image", "image not known") }

// InspectImage asks the daemon about the image, and first pulls it if that is
// allowed and it is missing. It then stays, as after any pull.
func (d Driver) InspectImage(ctx context.Context) (ImageConfig, error) {
	var config ImageConfig
	inspect := d.command("image", "inspect", "--format", "{{json .Config}}", d.Image)
	text, err := process.Step(ctx, inspect, nil)
	if lacksImage(err) && d.mayPull() {
		choice := slices.DeleteFunc(slices.Clone(d.Flags), func(flag string) bool {
			name, _, _ := strings.Cut(flag[2:], "=")
			return !listed(pullFlags, name)
		})
		if _, err = process.Step(ctx, slices.Concat(d.command("pull", "--quiet"), choice, []string{d.Image}), nil); err == nil {
			text, err = process.Step(ctx, inspect, nil)
		}
	}
	if err != nil {
		return config, d.explain(err)
	}
	_ = json.Unmarshal([]byte(text), &config) // an imported image may have none
	return config, nil
}

// mayPull is false for an image that is built here: a registry's image of that
// name would be a stranger's.
func (d Driver) mayPull() bool { return d.Pull && d.BuiltBy == "" }

// ErrNoContainer reports a name that the daemon does not know.
var ErrNoContainer = errors.New("there is no such container")

// Inspect returns the daemon's description of a container, as JSON.
func (d Driver) Inspect(ctx context.Context, name string) (string, error) {
	text, err := process.Step(ctx, d.command("container", "inspect", name), nil)
	if process.Said(err, "no such container", "no such object") {
		return "", ErrNoContainer
	}
	return text, d.explain(err)
}

// explain puts the failures that a user can fix into one sentence. It names no
// image and no address, since a report holds it.
func (d Driver) explain(err error) error {
	switch {
	case process.Said(err, "permission denied") && process.Said(err, "daemon socket", "docker api", "podman socket"):
		return fmt.Errorf("this user may not open the %s daemon's socket; run sandgauge as root, or as a user who may", d.Tool)
	case process.Said(err, "cannot connect to the docker daemon", "failed to connect to the docker api", "connect to podman"):
		return fmt.Errorf("the %s daemon is not running where its client looks for it; start it, and audit again", d.Tool)
	case lacksImage(err) && d.BuiltBy != "":
		return Unbuilt(d.BuiltBy)
	case lacksImage(err) && !d.Pull:
		return ErrNoImage
	}
	return err
}

// Unbuilt reports an image that is missing, and is the command that builds it.
type Unbuilt string

func (u Unbuilt) Error() string {
	return "the image is not built yet, and sandgauge builds none; run " + string(u) + ", or name another with --image"
}
