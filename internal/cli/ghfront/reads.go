package ghfront

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// checksInList is how many checks `gh pr list` fetches for a pull request. It does not page.
const checksInList = 100

// read is a verb that is made compact.
type read struct {
	fields []string
	print  func(program, call) error
}

var reads = map[string]read{
	"pr view":    {fieldsOf[pullView](), printAsIs[pullView]},
	"pr list":    {fieldsOf[pullRow](), printPulls},
	"pr checks":  {fieldsOf[pullChecks](), printChecks},
	"issue view": {fieldsOf[issueView](), printAsIs[issueView]},
	"issue list": {fieldsOf[issueRow](), printAsIs[list[issueRow]]},
	"run view":   {fieldsOf[runView](), printRun},
}

// fieldsOf lists the JSON fields of a row, or of a list's rows.
func fieldsOf[T any]() (names []string) {
	row := reflect.TypeFor[T]()
	if row.Kind() == reflect.Slice {
		row = row.Elem()
	}
	for _, field := range reflect.VisibleFields(row) {
		if !field.Anonymous {
			names = append(names, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
		}
	}
	return names
}

func printFields(out io.Writer) error {
	var table strings.Builder
	for _, verb := range slices.Sorted(maps.Keys(reads)) {
		fmt.Fprintf(&table, "%-12s%s\n", verb, strings.Join(reads[verb].fields, ","))
	}
	_, err := io.WriteString(out, table.String())
	return err
}

// newerFields are those that an old gh refuses, which it does before it calls GitHub.
var newerFields = []string{"stateReason", "attempt"}

// query asks gh for those of T's fields that it has. Ours go first, since the caller's arguments may hold a "--".
func query[T any](gh program, verb string, args []string) (result T, err error) {
	var complaint bytes.Buffer
	ask := func(fields []string) ([]byte, error) {
		complaint.Reset()
		return gh.captureBoth(slices.Concat(strings.Fields(verb), []string{"--json", strings.Join(fields, ",")}, args), &complaint)
	}
	out, err := ask(fieldsOf[T]())
	unknown := func(field string) bool {
		return strings.Contains(complaint.String(), "Unknown JSON field: "+strconv.Quote(field))
	}
	if err != nil && slices.ContainsFunc(newerFields, unknown) {
		out, err = ask(slices.DeleteFunc(fieldsOf[T](), unknown))
	}
	_, _ = complaint.WriteTo(gh.cmd.ErrOrStderr()) // there is nowhere else to say that this failed
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(out, &result); err != nil {
		return result, unreadable(verb, err)
	}
	return result, nil
}

func unreadable(verb string, err error) error {
	return reason.GHUnreadable.Refuse("The output of gh %s cannot be read: %s. Add --full to see what gh prints.", verb, text.Plain(err.Error()))
}

func printAsIs[T any](gh program, c call) error {
	result, err := query[T](gh, c.verb, c.rest)
	if err != nil {
		return err
	}
	return printJSON(gh.cmd.OutOrStdout(), result)
}

func printPulls(gh program, c call) error {
	rows, err := query[list[pullRow]](gh, c.verb, c.rest)
	if err != nil {
		return err
	}
	for i, row := range rows {
		if len(row.Checks) == checksInList {
			if rows[i], err = query[pullRow](gh, "pr view", c.selecting(strconv.Itoa(row.Number))); err != nil {
				return err
			}
		}
	}
	return printJSON(gh.cmd.OutOrStdout(), rows)
}

// printChecks takes the rows from `pr view`, since an old gh has no `pr checks
// --json` and a new one exits 0 with it. `pr checks` itself gives the exit
// status. It runs last, so that it never judges an older head than is printed.
func printChecks(gh program, c call) error {
	pull, err := query[pullChecks](gh, "pr view", c.selecting(c.operands...))
	if err != nil {
		return err
	}
	table, verdict := gh.capture(c.args)
	if c.on("required") {
		if verdict != nil && len(table) == 0 {
			return verdict // gh may have failed, and an empty list would then be untrue
		}
		lines := "\n" + string(table)
		pull.Checks = slices.DeleteFunc(pull.Checks, func(one linkedCheck) bool { return !strings.Contains(lines, "\n"+one.Name+"\t") })
	}
	if err := printJSON(gh.cmd.OutOrStdout(), pull); err != nil {
		return err
	}
	return verdict
}

// printJSON writes one line. It also escapes what JSON allows and a terminal would act on.
func printJSON[T any](out io.Writer, value T) error {
	var encoded, safe bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(out)
	return err
}
