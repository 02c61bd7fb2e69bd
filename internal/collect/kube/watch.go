package kube

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// job is what the watches have learnt of one Job. The session's lock guards it.
type job struct {
	name, namespace, container string
	// settled is closed when the pod runs, or never will. Nothing changes then.
	settled chan struct{}
	pod     object
	failure *evidence.Failure
	// warning is the cluster's last complaint, which may yet pass.
	warning string
}

// watch follows a path and its selector until ctx ends. However many nodes there
// are, nothing is polled. A server ends a watch now and then, and a new one starts
// with the present state.
func (s *Session) watch(ctx context.Context, path string, see func(deleted bool, o object)) {
	const maxFailures, maxObject = 3, 4 << 20
	// Version 0 starts from whatever the server has cached. Without it the server first
	// waits for its cache to be proven current, which an older etcd cannot do.
	path += "&watch=1&resourceVersion=0"
	for failures := 0; ; {
		stream, err := s.api.Get(ctx, path)
		if err == nil {
			lines := bufio.NewScanner(stream)
			for lines.Buffer(nil, maxObject); err == nil && lines.Scan(); {
				var change struct {
					Type   string
					Object object
				}
				// An error's status is a word where a pod's is an object. The rest is still decoded.
				if unread := json.Unmarshal(lines.Bytes(), &change); change.Type == "ERROR" {
					err = errors.New(change.Object.Message)
				} else if unread == nil {
					failures = 0
					s.mu.Lock()
					see(change.Type == "DELETED", change.Object)
					s.mu.Unlock()
				}
			}
			err = cmp.Or(err, stream.Close())
		}
		if failures++; err == nil {
			failures = 0
		} else if failures == maxFailures {
			s.blind(fmt.Errorf("the pods cannot be watched: %w", err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func (s *Session) settle(j *job, failure *evidence.Failure) {
	delete(s.jobs, j.name)
	j.failure = failure
	close(j.settled)
}

// jobOf returns the name of a pod's Job, to which its controller adds a suffix.
func jobOf(pod string) string { return pod[:max(strings.LastIndexByte(pod, '-'), 0)] }

const imageAdvice = "Build it with sandgauge image. Then load it into the nodes, or push it and give --image and --pull."

func (s *Session) seePod(deleted bool, pod object) {
	if s.pods[pod.Metadata.Name] = true; deleted {
		delete(s.pods, pod.Metadata.Name)
	}
	j := s.jobs[jobOf(pod.Metadata.Name)]
	if j == nil {
		return
	}
	j.pod = pod
	var own containerStatus // a webhook may have added containers
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c containerStatus) bool { return c.Name == j.container }); i >= 0 {
		own = pod.Status.ContainerStatuses[i]
	}
	switch waiting, ended := own.State.Waiting, own.State.Terminated; {
	case deleted:
		s.settle(j, &evidence.Failure{Cause: "the pod was deleted before it ran"})
	case own.State.Running != nil:
		s.settle(j, nil)
	case ended != nil:
		s.settle(j, &evidence.Failure{Cause: "the container ended at its start", Output: ended.Reason + " " + ended.Message})
	case pod.Status.Phase == "Failed":
		s.settle(j, &evidence.Failure{Cause: "the node refused the pod", Output: pod.Status.Reason + " " + pod.Status.Message})
	case waiting == nil:
	case strings.Contains(waiting.Reason, "Image"):
		s.settle(j, &evidence.Failure{Cause: "the node cannot get the image", Output: waiting.Message, Advice: imageAdvice})
	case strings.HasSuffix(waiting.Reason, "Error"):
		s.settle(j, &evidence.Failure{Cause: "the container could not be made", Output: waiting.Message})
	}
}

// seeWarning takes what only events tell: a pod that was never made has no
// status, and one whose sandbox fails stays "ContainerCreating".
func (s *Session) seeWarning(_ bool, event object) {
	name := event.InvolvedObject.Name
	if event.InvolvedObject.Kind == "Pod" {
		name = jobOf(name)
	}
	j := s.jobs[name]
	if j == nil {
		return
	}
	says := func(phrase string) bool { return strings.Contains(event.Message, phrase) }
	switch j.warning = event.Message; {
	case event.Reason == "FailedCreate" && (says("forbidden") || says("denied") || says("is invalid")) &&
		!says("exceeded quota") && !says("looking up service account"): // those two pass
		f := &evidence.Failure{Cause: "the cluster did not admit the pod", Output: strings.TrimPrefix(event.Message, "Error creating: ")}
		if says("PodSecurity") {
			f.Advice = "A probe's security context comes from --manifest. For the reader's exemption, see --dry-run."
		}
		s.settle(j, f)
	case event.Reason == "FailedCreatePodSandBox" && !says("setup network"): // a new node may have no address yet
		_, cause, _ := strings.Cut(event.Message, "desc = ")
		if cause == "" {
			cause = event.Message
		}
		s.settle(j, &evidence.Failure{Cause: "the node could not start the pod's sandbox", Output: cause})
	}
}
