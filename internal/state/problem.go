package state

import (
	"database/sql"
	"fmt"

	"github.com/approvebot/approvebot/store"
)

func problemName(repoID int64) string { return fmt.Sprint("repo-problem:", repoID) }

// RepoProblems says, by repository, why the last sweep could not read it.
func RepoProblems(q store.Querier) (map[int64]string, error) {
	problems := map[int64]string{}
	return problems, q.Each(`SELECT name, value FROM settings WHERE name LIKE 'repo-problem:%'`, func(rows *sql.Rows) error {
		var name, problem string
		var id int64
		err := rows.Scan(&name, &problem)
		if _, unnamed := fmt.Sscanf(name, "repo-problem:%d", &id); unnamed == nil {
			problems[id] = problem
		}
		return err
	})
}

// SaveRepoProblem stores that, or with "" ends it.
func SaveRepoProblem(tx *store.Tx, repoID int64, problem string) error {
	if problem == "" {
		return tx.Exec(`DELETE FROM settings WHERE name = $1`, problemName(repoID))
	}
	return SaveSetting(tx, problemName(repoID), withoutNUL(problem))
}
