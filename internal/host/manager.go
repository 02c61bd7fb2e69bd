package host

import "strings"

// Manager names what started the process's container, as its cgroups tell:
// "kubernetes", "podman", "docker", or "".
func (t Task) Manager() string {
	text, _ := readFile(procPath(t.PID, "cgroup"))
	switch cgroups := string(text); {
	case strings.Contains(cgroups, "kubepods"):
		return "kubernetes"
	case strings.Contains(cgroups, "/libpod"):
		return "podman"
	case strings.Contains(cgroups, "/docker/") || strings.Contains(cgroups, "/docker-"):
		return "docker"
	}
	return ""
}
