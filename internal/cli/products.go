package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/driver/arrakis"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
)

func init() { commands = append(commands, readingsCommand, removeVMCommand) }

// bindProducts adds the flags of the targets that are reached through an API.
func bindProducts(cmd *cobra.Command, p *target.Products) {
	flags := cmd.Flags()
	flags.StringVar(&p.URL, "url", "", "reach the API of e2b, arrakis or daytona at `URL`")
	flags.StringVar(&p.SandboxURL, "sandbox-url", "", "reach that product's sandboxes through the proxy at `URL`")
	flags.Func("ca", "also trust the certificate authorities in `FILE`", func(path string) (err error) {
		p.CA, err = filepath.Abs(path) // a later run may need it, from another folder
		return err
	})
	flags.StringVar(&p.Readings, "readings", "", "take a remote host's readings from `FILE`")
}

func readingsCommand(a *app) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "readings --output FILE",
		Short: "Save this host's readings, for an audit from elsewhere",
		Long: `Save the facts about this machine that a sandbox's are compared with. Run it as
root on the machine that runs a product's sandboxes, and give the file to an
audit on another machine within a day. It starts nothing.

The file holds the host's identifiers, so it gets mode 0600.`,
		Example: `  sudo sandgauge readings --output node1.json
  sandgauge audit e2b --url https://api.example.com --readings node1.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 || path == "" {
				return errors.New("readings takes only the file to write, as --output FILE")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error {
			if runtime.GOOS != "linux" {
				return fail(exitUnmeasured, errors.New("run this on the Linux machine that hosts the sandboxes"))
			}
			if os.Geteuid() != 0 {
				a.warnf("warning: only root can read the host's serials; their leaks will be unmeasured")
			}
			file := audit.HostFile()
			file.Tool = version()
			data, err := json.Marshal(file)
			if err != nil {
				return err
			}
			return userfile.Write(path, append(data, '\n'), 0o600)
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "write the readings to `FILE` (mode 0600)")
	return cmd
}

func removeVMCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use: target.RemoveCommand + " URL CA NAME", Hidden: true, Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			server, err := target.Server(config.Product{URL: args[0], CA: args[1]})
			if err != nil {
				return err
			}
			return arrakis.Remove(cmd.Context(), server, args[2])
		},
	}
}
