package garboard

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	report "garboard/bindings/imports/garboard_workflow_report"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

type notYet string

func (n notYet) Error() string { return string(n) }

// NotYet is the error by which a look says what it saw instead, and the wait goes on. The operator sees that
// as progress, and in the error after a timeout.
func NotYet(format string, arguments ...any) error { return notYet(fmt.Sprintf(format, arguments...)) }

// WaitFor looks every second until something is so. A look's error ends the wait, and so does the timeout.
// A plan looks once, and if that falls short the stage is "known after apply".
func WaitFor(what string, timeout time.Duration, look func() (bool, error)) error {
	return Wait{What: what, Timeout: timeout}.Until(look)
}

// A Wait is WaitFor with options.
type Wait struct {
	_ growing
	// It completes "waiting for …".
	What    string
	Timeout time.Duration
	// The pause between looks; a second unless set.
	Every time.Duration
	// Takes an error that MayPass as "not yet", as for a node that is booting. Only for looks that change nothing.
	ThroughErrors bool
}

// Until looks until it is so.
func (w Wait) Until(look func() (bool, error)) error {
	pace := report.MakeWait(valid(w.What), milliseconds(w.Timeout), milliseconds(cmp.Or(w.Every, time.Second)))
	defer pace.Drop()
	for {
		done, err := look()
		seen := "not yet"
		switch {
		case errors.As(err, new(notYet)), w.ThroughErrors && MayPass(err):
			seen = valid(err.Error())
		case done || err != nil:
			return err
		}
		if err := perform(func() result[wit.Unit] { return pace.Again(seen) }); err != nil {
			return err
		}
	}
}
