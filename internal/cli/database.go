package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sandgauge/sandgauge/internal/advisory/feed"
	"github.com/sandgauge/sandgauge/internal/advisory/store"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// The variables that say where advisories are kept.
const (
	databaseVariable   = "SANDGAUGE_DB"
	advisoriesVariable = "SANDGAUGE_ADVISORIES"
)

func databasePath() string { return cmp.Or(os.Getenv(databaseVariable), store.DefaultPath()) }

// missingDatabase returns an error if the user named a database that is not there.
func missingDatabase() error {
	named := os.Getenv(databaseVariable)
	if _, err := os.Stat(named); named != "" && err != nil {
		return fmt.Errorf("%s names %s, which does not exist", databaseVariable, named)
	}
	return nil
}

// database returns the advisory database that commands judge with: the built-in
// one, what the user imported or fetched, and the user's own advisories.
func (a *app) database() (*upstream.DB, error) {
	db, exists, err := store.Load(databasePath())
	if err != nil {
		return nil, err
	}
	if err := missingDatabase(); err != nil && !exists {
		a.warnf("warning: %v; using the built-in database", err)
	}
	own := &feed.Importer{DB: db, Today: report.DateOf(time.Now())}
	for _, path := range filepath.SplitList(os.Getenv(advisoriesVariable)) {
		if err := own.OwnPath(path); err != nil {
			return nil, fmt.Errorf("%s: %w", advisoriesVariable, err)
		}
	}
	return db.Resolve(), nil
}
