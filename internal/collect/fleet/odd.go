package fleet

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// oddities says how a group differs from its class's name, and from the usual
// groups of its pool and of its class.
func (g *group) oddities(inPool, inClass *group) (odd []string) {
	if sentence := g.misnamed(); sentence != "" {
		odd = append(odd, sentence)
	}
	nodes := func(usual *group) string {
		if n := len(usual.Nodes.Names); n > 1 {
			return fmt.Sprintf("the %d nodes of %s have", n, usual.Name)
		}
		return "the node of " + usual.Name + " has"
	}
	// Pools differ in their machines on purpose, and seldom in their engines.
	peer := inPool
	if g == inPool {
		peer = inClass
	}
	if build(g.Target) != build(peer.Target) {
		odd = append(odd, fmt.Sprintf("It has %s, where %s %s.", build(g.Target), nodes(peer), build(peer.Target)))
	}
	if g == inPool {
		return odd
	}
	if own, usual := *g.Host, *inPool.Host; own != usual {
		odd = append(odd, fmt.Sprintf("It has Linux %s on %s, where %s %s on %s.", own.Kernel, own.Arch, nodes(inPool), usual.Kernel, usual.Arch))
	}
	const most = 4
	var differences []string
	for _, c := range g.Checks.Where(finding) {
		if usual := inPool.Checks.Get(c.ID); usual.Describe() != c.Describe() {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", c.ID, c.Describe(), usual.Describe()))
		}
	}
	if len(differences) > most {
		differences = append(differences[:most-1], fmt.Sprintf("%d more checks differ", len(differences)-most+1))
	}
	if len(differences) > 0 {
		odd = append(odd, fmt.Sprintf("Against %s, %s.", inPool.Name, strings.Join(differences, "; ")))
	}
	return odd
}

// misnamed says that a class was seen to run another engine than it is named
// after, or is empty.
func (g *group) misnamed() string {
	onHost := g.Engine.Class == report.Container || g.Engine.Class == report.NoIsolation
	for _, word := range strings.FieldsFunc(g.Nodes.Class+" "+g.handler, func(r rune) bool { return !unicode.IsLetter(r) }) {
		promised := engine.Find(func(e engine.Engine) bool { return slices.Contains(e.ClassWords, word) })
		switch {
		case promised.Name == "" || slices.Contains(engine.Named(g.Engine.Name).ClassWords, word):
		case onHost && promised.Class != report.Container:
			return fmt.Sprintf("The class is named after %s, and its pods run on the node's own kernel, under %s.", word, build(g.Target))
		case g.Engine.Name != "":
			return fmt.Sprintf("The class or its handler is named after %s, and its pods run under %s.", word, build(g.Target))
		}
	}
	return ""
}
