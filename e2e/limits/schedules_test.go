//go:build linux

package limits

import (
	"database/sql"
	"testing"

	"baihu/e2e/harness"
	"baihu/internal/store"
)

func TestOwnersSchedules(t *testing.T) {
	t.Parallel()
	o := capped(t)
	add := func() harness.Result {
		return o.Run("cron", "add", "--every", "1h", "--command", "pwd", "--to", "none")
	}
	add().Want(0)

	db, err := sql.Open("sqlite", store.Path(o.State))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const columns = "kind, text, cron, every, zone, on_change, address, author, sender, workspace, approved, due, planned"
	if _, err := db.Exec("WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 9999) " +
		"INSERT INTO jobs (" + columns + ") SELECT " + columns + " FROM jobs, n"); err != nil {
		t.Fatal(err)
	}

	add().Want(0, "10000")
	add().Want(1, "the limit is 10000")
	o.Run("cron", "remove", "1").Want(0)
	add().Want(0, "10001")
}
