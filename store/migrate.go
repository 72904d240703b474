package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"path"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// dialectFiles shows goose the common migrations and one dialect's own as a single folder.
type dialectFiles string

func (dialect dialectFiles) Open(name string) (fs.File, error) {
	if file, err := migrations.Open(path.Join("migrations", string(dialect), name)); err == nil {
		return file, nil
	}
	return migrations.Open(path.Join("migrations/both", name))
}

func (dialect dialectFiles) ReadDir(string) ([]fs.DirEntry, error) {
	common, err := migrations.ReadDir("migrations/both")
	if err != nil {
		return nil, err
	}
	own, err := migrations.ReadDir(path.Join("migrations", string(dialect)))
	return append(common, own...), err
}

func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, files dialectFiles) error {
	provider, err := goose.NewProvider(dialect, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("the database has schema %d, and this release knows %d; upgrade approvebot", current, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating: %w", err)
	}
	return nil
}
