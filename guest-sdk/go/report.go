package garboard

// The host redacts all of this text, and makes it safe to show.

import (
	"fmt"

	report "garboard/bindings/imports/garboard_workflow_report"
)

// Step says what the stage is doing now. The next step replaces it.
func Step(format string, arguments ...any) { report.Step(valid(fmt.Sprintf(format, arguments...))) }

// Progress says how far the step has come.
func Progress(done, total int) { report.Progress(uint64(max(done, 0)), uint64(max(total, 0))) }

// Note shows a line that stays.
func Note(format string, arguments ...any) { report.Note(valid(fmt.Sprintf(format, arguments...))) }

// Warn shows a warning.
func Warn(format string, arguments ...any) { report.Warn(valid(fmt.Sprintf(format, arguments...))) }

// Table shows a table.
func Table(title string, header []string, rows [][]string) {
	cells := func(row []string) []string { return each(row, valid) }
	report.Table(valid(title), cells(header), each(rows, cells))
}
