package garboard

import (
	"bytes"
	"fmt"
	"slices"

	exec "garboard/bindings/imports/garboard_workflow_exec"
)

const outputTail = 16 << 10

// An Output is the end of a command. If a plan withheld it, reading any part is ErrWithheld, which ends
// the stage as "known after apply".
type Output struct {
	command string
	raw     exec.Output
	err     error
}

// Withheld reports whether a plan withheld the command.
func (o Output) Withheld() bool { return o.raw.Withheld }

// Status is the exit status, or 128 plus the signal that ended it.
func (o Output) Status() (int, error) {
	if err := o.known(); err != nil {
		return -1, err
	}
	return int(o.raw.Status), nil
}

// Succeeded reports whether the status is 0. A command that a signal ended has given no answer, and is ErrExited.
func (o Output) Succeeded() (bool, error) {
	status, err := o.Status()
	if status > 128 && status <= 192 {
		return false, o.Check()
	}
	return status == 0, err
}

// Check makes a status other than 0 ErrExited. A withheld change passes.
func (o Output) Check() error {
	if o.err != nil || o.raw.Status == 0 {
		return o.err
	}
	printed := slices.Concat(liftValue(o.raw.Stdout).plain, o.raw.Stderr)
	if len(printed) > outputTail {
		// Half a line could hold half a secret, which redaction would not know.
		_, printed, _ = bytes.Cut(printed[len(printed)-outputTail:], []byte("\n"))
	}
	message := fmt.Sprintf("`%s` exited with status %d", o.command, o.raw.Status)
	return detailed(ErrExited, message, Object{"command": o.command, "status": o.raw.Status, "output": string(printed)})
}

// Stdout is whole if it was captured, and otherwise its last 16 KiB, whatever the status.
func (o Output) Stdout() ([]byte, error) {
	if err := o.known(); err != nil {
		return nil, err
	}
	return liftValue(o.raw.Stdout).Bytes()
}

// StdoutText is Stdout without the white space at its end.
func (o Output) StdoutText() (string, error) {
	printed, err := o.Stdout()
	return trimmed(printed), err
}

// StderrText is the last 16 KiB of stderr, without the white space at its end.
func (o Output) StderrText() (string, error) { return trimmed(o.raw.Stderr), o.known() }

// Text is like StdoutText, but a status other than 0 is an error.
func (o Output) Text() (string, error) {
	if err := o.Check(); err != nil {
		return "", err
	}
	return o.StdoutText()
}

// JSON parses stdout. A status other than 0 is an error.
func (o Output) JSON(into any) error {
	text, err := o.Text()
	if err != nil {
		return err
	}
	return parse([]byte(text), into, "the output of `"+o.command+"`")
}

// Secret is stdout, if it was captured as one. A status other than 0 is an error.
func (o Output) Secret() (Secret, error) {
	if err := o.known(); err != nil {
		return Secret{}, err
	}
	if err := o.Check(); err != nil {
		return Secret{}, err
	}
	return liftValue(o.raw.Stdout).Secret()
}

func (o Output) known() error {
	if o.raw.Withheld {
		return ErrWithheld.Errorf("the result of `%s` is known after apply", o.command)
	}
	return o.err
}
