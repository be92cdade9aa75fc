package garboard

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	exec "garboard/bindings/imports/garboard_workflow_exec"
	"garboard/internal/host"
)

// A Command has not run yet. Each option returns a changed copy, and it can be run more than once.
type Command struct {
	recipe recipe[*exec.Command]
	name   string
	secret bool
}

func newCommand(argv []string, create func(argv []string) *exec.Command) Command {
	argv = slices.Clone(argv)
	made := recipe[*exec.Command]{create: func() *exec.Command { return create(argv) }}
	return Command{recipe: made, name: strings.Join(argv, " ")}
}

func (c Command) with(setter func(*exec.Command)) Command {
	c.recipe = c.recipe.with(setter)
	return c
}

// Sudo runs it as root.
func (c Command) Sudo() Command { return c.with((*exec.Command).Sudo) }

// Env sets a variable.
func (c Command) Env(name string, value Content) Command {
	return c.with(func(raw *exec.Command) { raw.Env(name, value.lower()) })
}

// Stdin gives it input, which is otherwise empty.
func (c Command) Stdin(value Content) Command {
	return c.with(func(raw *exec.Command) { raw.Stdin(value.lower()) })
}

// Cwd starts it in this folder, in place of the login user's home.
func (c Command) Cwd(path string) Command { return c.with(func(raw *exec.Command) { raw.Cwd(path) }) }

// Timeout ends its whole process tree after this long. The stage's timeout always holds.
func (c Command) Timeout(timeout time.Duration) Command {
	return c.with(func(raw *exec.Command) { raw.Timeout(milliseconds(timeout)) })
}

// Capture keeps all of stdout, where Start would keep its last 16 KiB.
func (c Command) Capture() Command {
	if c.secret {
		return c
	}
	return c.with((*exec.Command).Capture)
}

// CaptureSecret keeps all of stdout as a secret.
func (c Command) CaptureSecret() Command {
	c.secret = true
	return c.with((*exec.Command).CaptureSecret)
}

// ShowOutput shows the output to the operator as it comes.
func (c Command) ShowOutput() Command { return c.with((*exec.Command).ShowOutput) }

// ScratchFile makes a 0600 file that lives as long as the command, with its path in this variable.
// An argument that is exactly {{VARIABLE}} becomes the path too. It works in a plan's observations.
func (c Command) ScratchFile(variable string, content Content) Command {
	return c.with(func(raw *exec.Command) { raw.ScratchFile(variable, content.lower()) })
}

// Label is what plans and the journal call this command.
func (c Command) Label(text string) Command {
	c.name = text
	return c.with(func(raw *exec.Command) { raw.Label(valid(text)) })
}

// Owes notes on the node, before this change starts, that a follow-up is owed.
func (c Command) Owes(followUp string) Command {
	return c.with(func(raw *exec.Command) { raw.Owes(followUp) })
}

// Settles clears a follow-up as this change succeeds, even if the host is gone by then.
func (c Command) Settles(followUp string) Command {
	return c.with(func(raw *exec.Command) { raw.Settles(followUp) })
}

// EndsConnection marks a reboot or a power-off: losing the connection once it has started counts as success.
func (c Command) EndsConnection() Command { return c.with((*exec.Command).EndsConnection) }

// Run runs it. A status other than 0 is ErrExited. A plan withholds a change and carries on.
func (c Command) Run() error { return c.checked().run().err }

// Output runs it and keeps all of stdout. Any exit status is a result.
func (c Command) Output() (Output, error) {
	output := c.Capture().run()
	return output, output.err
}

// Succeeds reports whether it exits with 0. Not knowing, as after a timeout, is an error.
func (c Command) Succeeds() (bool, error) { return c.run().Succeeded() }

// Text runs it, checked, for stdout without the white space at its end.
func (c Command) Text() (string, error) { return c.Capture().checked().run().Text() }

// Bytes runs it, checked, for stdout as it is.
func (c Command) Bytes() ([]byte, error) { return c.Capture().checked().run().Stdout() }

// JSON runs it, checked, and parses stdout.
func (c Command) JSON(into any) error { return c.Capture().checked().run().JSON(into) }

// Secret runs it, checked, for stdout as a secret.
func (c Command) Secret() (Secret, error) { return c.CaptureSecret().checked().run().Secret() }

func (c Command) checked() Command { return c.with((*exec.Command).Check) }

func (c Command) run() Output { return c.output(use(c.recipe, (*exec.Command).Run)) }

func (c Command) output(raw exec.Output, err error) Output { return Output{c.name, raw, err} }

// Start starts it, checked, and returns. A stage doesn't end until its jobs have, but a job's failure
// is lost unless it is waited for.
func (c Command) Start() Job {
	raw := c.checked().recipe.open()
	defer raw.Drop()
	job := raw.Start()
	return Job{sync.OnceValue(func() Output {
		defer job.Drop()
		return c.output(call(job.Wait))
	})}
}

// A Job is a command that has been started.
type Job struct{ wait func() Output }

// Wait waits for its end. A status other than 0 is ErrExited.
func (j Job) Wait() (Output, error) {
	output := j.wait()
	return output, output.err
}

// RunAll runs commands side by side, in one round trip, each as Output does. There is always an Output for
// each. The error joins those of the commands that never exited, whose Outputs give it again when read.
func RunAll(commands ...Command) ([]Output, error) {
	opened := each(commands, func(command Command) *exec.Command { return command.Capture().recipe.open() })
	defer dropAll(opened)
	outputs := make([]Output, len(commands))
	for index, answer := range host.Call(func() []result[exec.Output] { return exec.RunAll(opened) }) {
		outputs[index] = commands[index].output(lift(answer))
	}
	return outputs, errors.Join(each(outputs, func(output Output) error { return output.err })...)
}
