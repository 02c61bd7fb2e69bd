package layering

import (
	"go/ast"
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// An id that is spelt out escapes the compiler, and a slip in it would read as
// unmeasured.
func TestOnlyTheCatalogSpellsIDs(t *testing.T) {
	for at, file := range shippedFiles(t) {
		if at.pkg == "judge/catalog" {
			continue
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if _, isImport := n.(*ast.ImportSpec); isImport {
				return false
			}
			if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value)
				if strings.Contains(text, "/") && !strings.Contains(text, " ") && catalog.FamilyOf(report.ID(text)).Name != "" {
					t.Errorf("%s spells %q; use a constant of package catalog", at.file, text)
				}
			}
			return true
		})
	}
}
