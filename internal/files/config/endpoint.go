package config

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sandgauge/sandgauge/internal/text/yamlfile"
)

// MaxEndpoints is how many one target can be given to dial.
const MaxEndpoints = 32

// Endpoint checks a HOST:PORT, and returns its usual spelling.
func Endpoint(text string) (string, error) {
	name, port, err := net.SplitHostPort(text)
	if err != nil || strings.Contains(text, "/") {
		return "", fmt.Errorf("%q is not HOST:PORT, such as db.internal:5432, 10.0.0.5:443 or [fd00::5]:443", text)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("%q has no port from 1 to 65535", text)
	}
	// A name's last label is no number, so that a mistyped address is not looked up.
	isName := regexp.MustCompile(`^(\w[\w-]{0,62}\.)*\w[\w-]{0,62}\.?$`).MatchString(name) && len(name) <= 253 && !regexp.MustCompile(`(^|\.)\d+\.?$`).MatchString(name)
	switch ip, err := netip.ParseAddr(name); {
	case err == nil && ip.Zone() == "" && !ip.IsUnspecified() && !ip.IsMulticast():
		name = ip.Unmap().String()
	case !isName:
		return "", fmt.Errorf("%q has neither a host's name nor the address of one host", text)
	}
	return net.JoinHostPort(strings.ToLower(name), strconv.FormatUint(number, 10)), nil
}

// endpoints reads one HOST:PORT, or a list of them.
func endpoints(v yamlfile.Value) (list []string, err error) {
	items := []yamlfile.Value{v}
	if v.Kind() == yaml.SequenceNode {
		items = v.Items()
	}
	for _, item := range items {
		text, err := item.String()
		if err != nil {
			return nil, err
		}
		if text, err = Endpoint(text); err != nil {
			return nil, item.Errorf("%v", err)
		}
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
		if len(list) > MaxEndpoints {
			return nil, v.Errorf("it takes at most %d endpoints", MaxEndpoints)
		}
	}
	return list, nil
}
