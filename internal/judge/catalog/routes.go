package catalog

import (
	"encoding/hex"
	"fmt"
	"math/bits"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// This file turns the bytes of a route into values. They come from a sandbox,
// so nothing here may assume their shape.

func file(pattern string, values func(wire.Item) []string) Route {
	return Route{Step: wire.Step{Op: wire.Read, Arg: pattern}, Label: pattern, Values: values}
}

func fact(name, label string, values func(wire.Item) []string) Route {
	return Route{Step: FactsStep, Item: name, Label: label, Values: values}
}

func dmi(name string) []Route {
	return []Route{file("/sys/class/dmi/id/"+name, whole), file("/sys/devices/virtual/dmi/id/"+name, whole)}
}

func whole(i wire.Item) []string {
	if text := strings.Join(strings.Fields(strings.Trim(string(i.Data), "\x00")), " "); text != "" {
		return []string{text}
	}
	return nil
}

// eachLine applies value to the fields of each line, and keeps what is not
// empty. The fields are padded, so that a short line needs no check.
func eachLine(i wire.Item, skip int, value func(f []string) string) []string {
	const padding = 8
	var values, fields []string
	for line := range strings.Lines(string(i.Data)) {
		if skip--; skip >= 0 {
			continue
		}
		fields = append(slices.AppendSeq(fields[:0], strings.FieldsSeq(line)), make([]string, padding)...)
		if v := strings.TrimSpace(value(fields)); v != "" {
			values = append(values, v)
		}
	}
	return values
}

func lines(i wire.Item) []string {
	return eachLine(i, 0, func(f []string) string { return strings.Join(f, " ") })
}

func column(n int) func(wire.Item) []string {
	return func(i wire.Item) []string { return eachLine(i, 0, func(f []string) string { return f[n] }) }
}

// field returns the value of the first "key: value" line with that key.
func field(key string) func(wire.Item) []string {
	return func(i wire.Item) []string {
		for line := range strings.Lines(string(i.Data)) {
			if k, v, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(k) == key {
				return whole(wire.Item{Data: []byte(v)})
			}
		}
		return nil
	}
}

// folder returns the name of the folder that holds the item.
func folder(i wire.Item) []string { return []string{path.Base(path.Dir(i.Name))} }

func cpuModel(i wire.Item) []string {
	if part := field("CPU part")(i); part != nil { // Arm has numbers in place of a name
		return []string{strings.Join(append(field("CPU implementer")(i), part...), " ")}
	}
	return field("model name")(i)
}

func memTotal(i wire.Item) []string {
	return eachLine(i, 0, func(f []string) string {
		if at := slices.Index(f, "MemTotal:"); at >= 0 {
			return f[at+1]
		}
		return ""
	})
}

// irqNames returns the last word of each numbered line, which names the device.
func irqNames(i wire.Item) []string {
	return eachLine(i, 1, func(f []string) string {
		if _, err := strconv.Atoi(strings.TrimSuffix(f[0], ":")); err != nil {
			return ""
		}
		return f[slices.Index(f, "")-1]
	})
}

// iomemNames leaves out the addresses, which read as zeros except to root.
func iomemNames(i wire.Item) []string {
	return eachLine(i, 0, func(f []string) string { return strings.Join(f[2:], " ") })
}

func procPartitions(i wire.Item) []string {
	return eachLine(i, 1, func(f []string) string { return f[3] + " " + f[2] })
}

// sized returns a block device's name and its size in sectors over divisor.
func sized(divisor uint64) func(wire.Item) []string {
	return func(i wire.Item) []string {
		sectors, err := strconv.ParseUint(strings.TrimSpace(string(i.Data)), 10, 64)
		if err != nil || sectors == 0 {
			return nil
		}
		return []string{fmt.Sprintf("%s %d", folder(i)[0], sectors/divisor)}
	}
}

// zoneRule returns the TZ string that ends a zone file: tzfile(5).
func zoneRule(i wire.Item) []string {
	text := strings.TrimSuffix(string(i.Data), "\n")
	return whole(wire.Item{Data: []byte(text[strings.LastIndexByte(text, '\n')+1:])})
}

func hardwareAddress(i wire.Item) []string {
	return whole(wire.Item{Data: []byte(strings.ReplaceAll(string(i.Data), ":", ""))})
}

// localAddresses reads /proc/net/fib_trie, where "/32 host LOCAL" follows each
// of the machine's own addresses.
func localAddresses(i wire.Item) []string {
	var leaf string
	return eachLine(i, 0, func(f []string) string {
		if f[0] == "|--" {
			leaf = f[1]
		} else if f[0] == "/32" && f[2] == "LOCAL" {
			return leaf
		}
		return ""
	})
}

func inet6Addresses(i wire.Item) []string {
	return eachLine(i, 0, func(f []string) string {
		raw, _ := hex.DecodeString(f[0])
		if addr, ok := netip.AddrFromSlice(raw); ok {
			return addr.String()
		}
		return ""
	})
}

// procRoutes writes /proc/net/route as the netlink route does. Its numbers are
// in the machine's byte order, little-endian on both architectures.
func procRoutes(i wire.Item) []string {
	address := func(n uint64) string {
		return netip.AddrFrom4([4]byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24)}).String()
	}
	return eachLine(i, 1, func(f []string) string {
		destination, err := strconv.ParseUint(f[1], 16, 32)
		if err != nil {
			return ""
		}
		route := "default"
		if mask, _ := strconv.ParseUint(f[7], 16, 32); mask != 0 {
			route = address(destination) + "/" + strconv.Itoa(bits.OnesCount64(mask))
		}
		if gateway, _ := strconv.ParseUint(f[2], 16, 32); gateway != 0 {
			route += " via " + address(gateway)
		}
		return route
	})
}

func procNeighbours(i wire.Item) []string {
	return eachLine(i, 1, func(f []string) string {
		if mac := strings.ReplaceAll(f[3], ":", ""); strings.Trim(mac, "0") != "" {
			return f[0] + " " + mac
		}
		return ""
	})
}

// kernelFS lists the file systems that hold no files of the host.
var kernelFS = oneOf("proc", "sysfs", "devtmpfs", "devpts", "cgroup", "cgroup2", "mqueue", "nsfs", "rootfs",
	"securityfs", "debugfs", "tracefs", "bpf", "pstore", "configfs", "fusectl", "hugetlbfs", "binfmt_misc", "selinuxfs")

func storageMounts(i wire.Item) []string {
	var values []string
	for _, m := range mountinfo.Parse(i.Data) {
		if !kernelFS(m.Type) && m.Type != "tmpfs" {
			values = append(values, strings.Join([]string{m.Device, m.Root, m.Point, m.Type, m.Source}, " "))
		}
	}
	return values
}

// inOptions stands for the device of a path that a mount's options name.
const inOptions = "options"

// mountedPaths returns "DEVICE PATH" for each path that the table gives away.
func mountedPaths(i wire.Item) []string {
	var values []string
	for _, m := range mountinfo.Parse(i.Data) {
		if kernelFS(m.Type) {
			continue
		}
		// Runtimes mask files with /dev/null, which may live on a tmpfs.
		if m.Root != "/" && (m.Type != "tmpfs" || !strings.HasPrefix(m.Point, "/dev/") && m.Root != "/null") {
			values = append(values, m.Device+" "+m.Root)
		}
		for option := range strings.SplitSeq(m.SuperOptions, ",") {
			if _, value, _ := strings.Cut(option, "="); strings.HasPrefix(value, "/") && value != "/" {
				values = append(values, inOptions+" "+value)
			}
		}
	}
	return values
}

func mountedDevices(i wire.Item) []string {
	var devices []string
	for _, m := range mountinfo.Parse(i.Data) {
		devices = append(devices, m.Device)
	}
	return devices
}
