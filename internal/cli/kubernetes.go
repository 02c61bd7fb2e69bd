package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/collect/kube/image"
	"github.com/sandgauge/sandgauge/internal/collect/kube/reader"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
)

func init() { commands = append(commands, imageCommand, readerCommand) }

// bindCluster adds the flags that fleet and the kubernetes target share.
func bindCluster(cmd *cobra.Command, ch *kube.Choices) {
	flags := cmd.Flags()
	flags.StringVar(&ch.Context, "context", "", "use kubectl's context `NAME`")
	flags.StringVarP(&ch.Namespace, "namespace", "n", "", "run the probe's pods in `NAMESPACE`")
	flags.Var(filePath{&ch.Manifest}, "manifest", "measure a pod like the one in `FILE`")
	flags.StringVar(&ch.Container, "container", "", "measure the manifest's container `NAME`")
	flags.BoolVar(&ch.Reader, "reader", false, "read the node's side too, from a privileged pod")
	flags.StringVar(&ch.ReaderNamespace, "reader-namespace", "", "run that pod in `NAMESPACE`, not in "+kube.DefaultReaderNamespace)
}

// bindPod adds the flags of the kubernetes target.
func bindPod(cmd *cobra.Command, ch *kube.Choices) {
	bindCluster(cmd, ch)
	cmd.Flags().StringVar(&ch.Class, "runtime-class", "", "give the pod the RuntimeClass `NAME`")
	cmd.Flags().StringVar(&ch.Node, "node", "", "run the pod on the node `NAME`")
}

// unusedPod returns an error if the choices apply to none of the targets.
func unusedPod(ch kube.Choices, targets []audit.Target) error {
	if ch == (kube.Choices{}) || slices.ContainsFunc(targets, func(t audit.Target) bool { return t.Kind == kube.Name }) {
		return nil
	}
	return errors.New("--manifest, --reader, --runtime-class and the other flags of a pod go with the target kubernetes")
}

func imageCommand(a *app) *cobra.Command {
	var path, tag string
	var programs []string
	cmd := &cobra.Command{
		Use:   "image --output FILE",
		Short: "Build the image that Kubernetes nodes need",
		Long: `Write the container image for fleet and the kubernetes target, as an OCI
archive. It needs no daemon and no base image, and fetches nothing.

It holds the probe for amd64 and arm64. The reader is this very program, if it
is a static Linux build. For other nodes, or from macOS, make one with
  CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build ./cmd/sandgauge
and give it with --program.`,
		Example: `  sandgauge image -o image.tar
  skopeo copy --all oci-archive:image.tar docker://registry.example/sandgauge:1
  ctr --namespace k8s.io images import image.tar`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			switch {
			case path == "" || path == "-" && isTerminal(a.stdout):
				return errors.New("give the archive a file with --output")
			case !regexp.MustCompile(`^[\w.:-]+(/[a-z0-9._-]+)+:\w[\w.-]*$`).MatchString(tag):
				return fmt.Errorf("--tag takes REGISTRY/NAME:TAG, and was given %q", tag)
			}
			self, _ := os.Executable() // without it there is no reader, as is said below
			if err := userfile.Spare(self); err != nil {
				return err
			}
			platforms, err := kube.Platforms(programs...)
			if own, notStatic := kube.Platforms(self); len(programs) == 0 && notStatic == nil {
				platforms = own
			}
			if err != nil {
				return err
			}
			var archive bytes.Buffer
			digest, err := image.Write(&archive, tag, platforms...)
			if err == nil {
				err = a.write(path, archive.Bytes())
			}
			if err != nil {
				return err
			}
			a.warnf("%s is %s", tag, digest)
			for _, p := range platforms {
				if p.Programs[reader.ProgramPath] == nil {
					a.warnf("on %s nodes it has the probe, and no reader; see --program", p.Arch)
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "write the archive to `FILE`")
	cmd.Flags().StringVar(&tag, "tag", kube.DefaultImage, "call the image `NAME`")
	cmd.Flags().StringArrayVar(&programs, "program", nil, "take a reader from the build of sandgauge in `FILE`")
	return cmd
}

func readerCommand(a *app) *cobra.Command {
	var entered bool
	cmd := &cobra.Command{
		Use: reader.Command, Short: "Read this node for fleet, from a pod", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !entered {
				return fail(exitUnmeasured, reader.Enter("sandgauge", reader.Command, "--entered"))
			}
			ended := make(chan error, 1)
			go func() { ended <- reader.Serve(cmd.Context(), a.stdin, a.stdout, reader.Read) }()
			select {
			case err := <-ended:
				return err
			case <-cmd.Context().Done():
				return nil
			}
		},
	}
	cmd.Flags().BoolVar(&entered, "entered", false, "it is in the node's namespaces already")
	return cmd
}
