package audit

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

// lastWords returns the end of the first output that has any, as one line of
// printable text.
func lastWords(outputs ...[]byte) string {
	const maxLines, maxLength = 3, 400
	escapes := regexp.MustCompile(`\x1b\[[0-9;]*[a-zA-Z]|^time="[^"]*" level=\w+ msg=|^\S+Z: `)
	for _, output := range outputs {
		var lines []string
		for line := range strings.Lines(strings.ToValidUTF8(string(output), "")) {
			words := strings.FieldsFunc(escapes.ReplaceAllString(line, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
			if line = strings.Join(words, " "); line != "" && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		// A kernel or a Go program names the cause, and then dumps its state.
		if i := slices.IndexFunc(lines, func(l string) bool {
			return strings.Contains(l, "Kernel panic") || strings.HasPrefix(l, "panic:") || strings.HasPrefix(l, "fatal error:")
		}); i >= 0 {
			lines = lines[i : i+1]
		}
		if text := []rune(strings.Join(lines[max(0, len(lines)-maxLines):], "; ")); len(text) > maxLength {
			return string(text[:maxLength]) + "..."
		} else if len(text) > 0 {
			return string(text)
		}
	}
	return ""
}

// advice says what to do about a launcher that never ran the probe.
func advice(t Target, f *evidence.Failure, exitedClean bool) string {
	refused := regexp.MustCompile(`(?i)permi|namespace|uid.?map|no space left`).MatchString(f.Error())
	if ban := host.UserNamespaces(); ban != "" && refused && !t.SuppliedKernel {
		program := "sandgauge"
		if t.Kind != "control" {
			program = "the launcher"
		}
		return BanAdvice(ban, program)
	}
	if t.Kind == "command" && (exitedClean || strings.Contains(f.Output, "o such file")) {
		return "The line must run the probe, and the sandbox must hold its file: {} stands for its path on the host."
	}
	return ""
}

// BanAdvice says how to let one program make user namespaces. It never advises
// lifting a ban for the whole machine.
func BanAdvice(ban host.UserNamespaceBan, program string) string {
	advice := "User namespaces are forbidden here (" + string(ban) + "). "
	switch ban {
	case host.BanAppArmor:
		return advice + "Allow them for " + program + " alone with an AppArmor profile, which sandgauge doctor prints, or run as root."
	case host.BanDebian:
		return advice + "Run as root, or audit qemu, which needs none."
	}
	return advice + "Audit runc as root, or qemu, which need none."
}
