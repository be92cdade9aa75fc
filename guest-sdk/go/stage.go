package garboard

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"garboard/internal/settings"
)

// A Stage is one step of an action. Its function runs in a fresh instance, and must look before it changes,
// since it may run again after any interruption. Each option returns a changed copy.
type Stage struct {
	name    string
	body    body
	batch   *int
	options Object
}

// A stage's function, whatever the type of its settings.
type body func(node *Node, written json.RawMessage) error

// A Body is the one function of an Action's computed stages.
type Body struct{ run body }

// Shared makes the Body of an Action. The node is nil in a stage that runs once.
func Shared[S any](run func(*Node, S) error) Body { return Body{newBody(run)} }

func newBody[S any](run func(*Node, S) error) body {
	return func(node *Node, written json.RawMessage) error {
		parsed, err := parseSettings[S](written)
		if err != nil {
			return err
		}
		return run(node, parsed)
	}
}

func parseSettings[S any](written json.RawMessage) (parsed S, err error) {
	if mistake := settings.Decode(written, &parsed); mistake != nil {
		err = InSettings(mistake.Pointer, "bad settings at %s: %v", mistake.Pointer, mistake.Cause)
	}
	return parsed, err
}

// Each makes a stage that runs for each node: all of them, unless Nodes narrows it.
func Each[S any](name string, run func(Node, S) error) Stage {
	body := newBody(func(node *Node, settings S) error { return run(*node, settings) })
	return Stage{name: name, body: body}.Nodes("all")
}

// Once makes a stage that runs once, for no node.
func Once[S any](name string, run func(S) error) Stage {
	return Stage{name: name, body: newBody(func(_ *Node, settings S) error { return run(settings) })}
}

// Named makes a stage that runs by its action's Body: once, unless it is given Nodes.
func Named(name string) Stage { return Stage{name: name} }

func (s Stage) with(key string, value any) Stage {
	options := Object{}
	maps.Copy(options, s.options)
	options[key] = value
	s.options = options
	return s
}

// Summary is one line for `stages` and `inspect`.
func (s Stage) Summary(text string) Stage { return s.with("summary", text) }

// Nodes takes names, groups or "all", resolved when the stage starts.
func (s Stage) Nodes(selectors ...string) Stage {
	return s.with("nodes", append([]string{}, selectors...))
}

// NodesFrom takes a key of ThisRun where an earlier stage put a list of names, by SetJSON. Only those of
// Nodes run, in that order; none do if the key is unset.
func (s Stage) NodesFrom(key string) Stage { return s.with("nodes_from", key) }

// SettingsAt takes a JSON pointer: the function gets only that part of the settings, and takes its type.
func (s Stage) SettingsAt(pointer string) Stage { return s.with("settings_at", pointer) }

// Group is a name by which an environment can replace or skip several stages. They stand next to each other.
func (s Stage) Group(name string) Stage { return s.with("group", name) }

// Rolling makes a batch of at most this many nodes pass through the stage's whole group before the next
// starts. It is enough to say so on one stage.
func (s Stage) Rolling(batch int) Stage {
	s.batch = &batch
	return s
}

// Concurrency is the most nodes at once.
func (s Stage) Concurrency(nodes int) Stage { return s.with("concurrency", nodes) }

// Timeout is for each attempt on each node.
func (s Stage) Timeout(timeout time.Duration) Stage {
	return s.with("timeout", fmt.Sprintf("%dms", milliseconds(timeout)))
}

// Retries tries again this often after a failure, but never after an unknown outcome.
func (s Stage) Retries(count int, delay time.Duration) Stage {
	return s.with("retries", count).with("retry_delay", fmt.Sprintf("%dms", milliseconds(delay)))
}

// Disruptive says that it takes its node out of service, so the environment's disruption limits hold.
func (s Stage) Disruptive() Stage { return s.with("disruptive", true) }

// Destructive says that it destroys data, so the operator must consent.
func (s Stage) Destructive() Stage { return s.with("destructive", true) }

// KeepGoing lets a failure on one node pass: the others go on to later stages, and the run fails at its end.
func (s Stage) KeepGoing() Stage { return s.with("keep_going", true) }
