package kube

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/text/manifest"
)

// This file finds the pods of a manifest.

// ownedPod is a pod or a pod template, and the object that holds it.
type ownedPod struct{ owner, pod fields }

// HoldsPod reports whether a manifest has a pod.
func HoldsPod(data []byte) bool {
	_, err := findPods(data)
	return err == nil
}

func findPods(data []byte) (all []ownedPod, err error) {
	objects, err := manifest.Objects(data)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		for _, pod := range podsIn(object) {
			all = append(all, ownedPod{object, pod})
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it holds no pod: expected spec.containers, or an object with a pod template, such as a Deployment or a Sandbox")
	}
	return all, nil
}

// choosePod returns the pod that a choice means, and what is left of the choice.
func choosePod(pods []ownedPod, choice string) (chosen ownedPod, container string, err error) {
	name := func(p ownedPod) string { return text(at(p.owner, "metadata"), "name") }
	object, container, _ := strings.Cut(choice, "/")
	named := slices.DeleteFunc(slices.Clone(pods), func(p ownedPod) bool { return name(p) != object })
	switch {
	case len(pods) == 1 && container == "":
		return pods[0], choice, nil
	case len(named) == 1 && object != "":
		return named[0], container, nil
	}
	var names []string
	for _, p := range pods {
		names = append(names, name(p))
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) < len(pods) || names[0] == "" {
		return chosen, "", errors.New("it holds more than one pod, without a name for each; give a file with one")
	}
	return chosen, "", fmt.Errorf("choose one of its pods with --container NAME, or as FILE:NAME: %s", strings.Join(names, ", "))
}

// keysToSpec returns the keys that lead from an object to its pod's spec, or none
// if a list is in the way.
func keysToSpec(object fields) []string {
	for key := range object {
		child := at(object, key)
		if key == "status" || key == "metadata" {
			continue
		} else if len(items(child, "containers")) > 0 {
			return []string{key}
		} else if keys := keysToSpec(child); keys != nil {
			return append([]string{key}, keys...)
		}
	}
	return nil
}

// podsIn finds a pod template by its shape, since each kind of object has its own
// key for one. Some hold a bare pod spec.
func podsIn(value any) (pods []fields) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			pods = append(pods, podsIn(item)...)
		}
	case fields:
		if len(items(at(v, "spec"), "containers")) > 0 {
			return []fields{v}
		} else if len(items(v, "containers")) > 0 {
			return []fields{{"spec": v}}
		}
		for key, child := range v {
			if key != "status" && key != "metadata" {
				pods = append(pods, podsIn(child)...)
			}
		}
	}
	return pods
}
