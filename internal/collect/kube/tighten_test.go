package kube

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
)

func TestThePatchFitsItsManifest(t *testing.T) {
	const spec = `{hostPID: true, containers: [{name: app}], initContainers: [{name: setup,
		volumeMounts: [{name: home, mountPath: /home}, {name: keys, mountPath: /home/.ssh/}]}]}`
	const patch = `{hostPID: false, initContainers: [{name: setup, volumeMounts: [{mountPath: /home/.ssh/, $patch: delete}]}]}`
	for kind, around := range map[string]string{
		"Pod": "spec: %s", "Deployment": "spec: {template: {spec: %s}}", "CronJob": "spec: {jobTemplate: {spec: {template: {spec: %s}}}}",
	} {
		template, err := ParseManifest(kind, fmt.Appendf(nil, "kind: "+kind+"\n"+around, spec), "setup")
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		_ = yaml.Unmarshal([]byte(template.patchFor(tighten.Changes{{Kind: tighten.OwnPIDs}, {Kind: tighten.Hide, Name: "/home/.ssh/id_rsa"}})), &got)
		if err := yaml.Unmarshal(fmt.Appendf(nil, around, patch), &want); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s: %v\n%s", kind, err, cmp.Diff(want, got))
		}
	}
}
