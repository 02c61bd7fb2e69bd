package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"
)

func isTerminal() bool { return term.IsTerminal(0) }

// option returns the number in a flag's only option, as in size=256M.
func option(value, name, unit string) int {
	number, ok := strings.CutPrefix(value, name+"=")
	if !ok || !strings.HasSuffix(number, unit) {
		refuse("unknown option in '%s'", value)
	}
	return must(strconv.Atoi(strings.TrimSuffix(number, unit)))
}

func cloudHypervisor() {
	flags := parse(os.Args[1:], "kernel initramfs cmdline cpus memory serial console api-socket seccomp", "landlock version", "")
	if flags["version"] != "" {
		fmt.Print("cloud-hypervisor v53.0\nMigration Protocol Versions: 0\n")
		return
	}
	type object = map[string]any
	mode := func(name string) object { return object{"mode": strings.ToUpper(name[:1]) + name[1:]} }
	cpus, mib := option(cmp.Or(flags["cpus"], "boot=1"), "boot", ""), option(cmp.Or(flags["memory"], "size=512M"), "size", "M")
	note("settings", must(json.Marshal(object{
		"payload": object{"kernel": flags["kernel"], "initramfs": flags["initramfs"], "cmdline": flags["cmdline"]},
		"cpus":    object{"boot_vcpus": cpus, "max_vcpus": cpus}, "memory": object{"size": mib << 20},
		"serial": mode(cmp.Or(flags["serial"], "null")), "console": mode(cmp.Or(flags["console"], "tty")),
		"landlock_enable": flags["landlock"] != "",
	})))
	if flags["serial"] != "tty" || flags["console"] != "off" {
		refuse("the serial line must be alone on standard output")
	}
	guest{
		Kernel: flags["kernel"], Initrd: flags["initramfs"], Cmdline: flags["cmdline"], MiB: mib, Deaf: !isTerminal(),
	}.boot(strings.TrimPrefix(flags["api-socket"], "path="), true, startEmulator(""))
}
