package garboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	types "garboard/bindings/imports/garboard_workflow_types"
)

// A Code says why a call or a stage did not succeed. Test for one with errors.Is.
// One that a later host adds counts as ErrFailed.
type Code string

const (
	ErrFailed      Code = "failed"      // It was tried and did not work.
	ErrExited      Code = "exited"      // A checked command ended with a status other than 0.
	ErrInvalid     Code = "invalid"     // The request or the settings make no sense.
	ErrDenied      Code = "denied"      // The module lacks a permission.
	ErrNotFound    Code = "not-found"   // The thing is known not to exist.
	ErrConflict    Code = "conflict"    // Somebody else changed it first.
	ErrBusy        Code = "busy"        // Refused for now, as by a disruption budget.
	ErrUnreachable Code = "unreachable" // It did not start.
	ErrTimeout     Code = "timeout"     // Time ran out; a command's processes were ended.
	ErrUnknown     Code = "unknown"     // It may or may not have happened.
	ErrWithheld    Code = "withheld"    // A plan can't know this before the apply.
	ErrWaiting     Code = "waiting"     // A person must act first.
	ErrLimit       Code = "limit"       // A stated limit was passed.
	ErrStopped     Code = "stopped"     // The run was interrupted or lost its lock.
)

// The codes of errors that may pass, and of those that won't.
var (
	passing = []Code{ErrFailed, ErrExited, ErrNotFound, ErrConflict, ErrBusy, ErrUnreachable, ErrTimeout, ErrUnknown}
	lasting = []Code{ErrInvalid, ErrDenied, ErrWithheld, ErrWaiting, ErrLimit, ErrStopped}
)

func (c Code) Error() string { return string(c) }

// Errorf makes an error with this code, in place of any that it wraps.
func (c Code) Errorf(format string, arguments ...any) error {
	formatted := fmt.Errorf(format, arguments...)
	return &Error{Code: c, Message: formatted.Error(), Details: detailsOf(formatted), cause: formatted}
}

// An Error is what the host's calls fail with. What the host does next depends on a stage's code and
// details, so wrap it with %w.
type Error struct {
	Code    Code
	Message string
	// For a command, {"command", "status", "output"}; for Kubernetes, its Status object.
	Details json.RawMessage
	cause   error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() []error {
	if e.cause == nil {
		return []error{e.Code}
	}
	return []error{e.Code, e.cause}
}

// CodeOf is the outermost code in an error: ErrFailed if it has none, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	code := ErrFailed
	errors.As(err, &code)
	return code
}

// MayPass reports whether looking again later could give another answer. It never makes a change safe to repeat.
func MayPass(err error) bool { return err != nil && !slices.Contains(lasting, CodeOf(err)) }

// InSettings is a mistake in the settings. From the JSON pointer, the host finds the line.
func InSettings(pointer, format string, arguments ...any) error {
	return detailed(ErrInvalid, fmt.Sprintf(format, arguments...), Object{"pointer": pointer})
}

func detailed(code Code, message string, details Object) error {
	return &Error{Code: code, Message: message, Details: json.RawMessage(document(details))}
}

func detailsOf(err error) json.RawMessage {
	if known := (*Error)(nil); errors.As(err, &known) {
		return known.Details
	}
	return nil
}

func liftError(raw types.Error) error {
	lifted := &Error{Code: Code(raw.Code), Message: raw.Message}
	if !slices.Contains(passing, lifted.Code) && !slices.Contains(lasting, lifted.Code) {
		lifted.Code = ErrFailed
	}
	if raw.Details.IsSome() {
		lifted.Details = json.RawMessage(raw.Details.Some())
	}
	return lifted
}

func lowerError(err error) types.Error {
	return types.Error{
		Code:    string(CodeOf(err)),
		Message: valid(err.Error()),
		Details: unlessEmpty(valid(string(detailsOf(err)))),
	}
}
