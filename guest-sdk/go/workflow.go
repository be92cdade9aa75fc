// Package garboard is the SDK for writing a Garboard workflow in Go. A module calls Export from init.
//
// Each stage, on each node, runs in a fresh instance, and may run again after any interruption: look, then
// change what differs. A call to the host blocks every goroutine; Start and RunAll do things side by side.
//
// What this package and garboard/ops export is kept in every later version. The other packages are the SDK's own.
package garboard

import (
	"encoding/json"
	"reflect"

	module "garboard/bindings/exports/export_garboard_workflow_module"
	_ "garboard/bindings/exports/wit_exports" // Links the exports in.
	types "garboard/bindings/imports/garboard_workflow_types"
	"garboard/internal/host"
	"garboard/internal/settings"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// Of the documents that the host and a module exchange.
const format = 1

// Any is, as a permission's entry, everything under its key; and as an action's name, any action.
const Any = "*"

// NoSettings are those of a workflow that takes none.
type NoSettings struct{}

// A Workflow is a module's name, permissions and actions.
//
// S is its settings, whose schema comes from the struct tags json, doc, default, enum, pattern, minimum and
// maximum. A field is required unless it has a default, is a pointer, or is omitempty. A type of your own can
// have UnmarshalText, or UnmarshalJSON and `JSONSchema() map[string]any`.
type Workflow[S any] struct {
	_       growing
	Name    string
	Version string
	// One line for `inspect`.
	Summary string
	Wants   Permissions
	// Asks for whatever the operator wrote at these JSON pointers of the settings. A * step is any key or index.
	WantsSettings Permissions
	// Settings with which `inspect` lists the stages.
	Example Object
	// Runs before any action, when nothing has connected yet. It may use the inventory. See InSettings.
	Check   func(S) error
	Actions []Action[S]
	// What it offers to steps and to other modules. See Offer.
	Operations []Operation
}

// Permissions are the keys of the operator's `allow`.
type Permissions struct {
	_            growing
	Exec         []string // Commands and files on these nodes or groups.
	Sudo         []string // The same as root.
	Commands     []string // If given, only these argv prefixes, each written as shell words.
	Paths        []string // If given, only these folders on nodes.
	Kubectl      []string // These namespaces.
	ClusterKinds []string // These kinds that have no namespace.
	HTTP         []string // These URL prefixes.
	Process      []string // These programs on the operator's machine.
	Read         []string // Reading these files and folders on the operator's machine.
	Write        []string // Writing them.
	Reveal       []string // The text of these secrets.
}

func (p Permissions) addTo(wanted map[string][]any, entry func(string) any) {
	for key, entries := range map[string][]string{
		"exec": p.Exec, "sudo": p.Sudo, "commands": p.Commands, "paths": p.Paths, "kubectl": p.Kubectl,
		"cluster_kinds": p.ClusterKinds, "http": p.HTTP, "process": p.Process, "read": p.Read, "write": p.Write,
		"reveal": p.Reveal,
	} {
		if len(entries) > 0 {
			wanted[key] = append(wanted[key], each(entries, entry)...)
		}
	}
}

// A Run is what the host's call belongs to.
type Run struct {
	_           growing
	Environment string `json:"environment"`
	Action      string `json:"action"`
	// Empty while stages are listed.
	Stage string `json:"stage"`
	// The host withholds a plan's changes itself, so few stages need to ask.
	Plan bool `json:"plan"`
	// Which try of the stage this is, from 1.
	Attempt int `json:"attempt"`
	// The names that --nodes chose, or nil.
	Chosen []string `json:"chosen"`
	// Stages are being listed before the inventory is whole, so a missing node is no mistake.
	NodesPending bool `json:"nodes_pending"`
}

var request struct {
	Run
	Format   int             `json:"format"`
	Node     *Node           `json:"node"`
	Settings json.RawMessage `json:"settings"`

	Operation string                     `json:"operation"`
	Input     callInput[json.RawMessage] `json:"input"`
	CheckOnly bool                       `json:"check_only"`
}

// CurrentRun describes the run.
func CurrentRun() Run { return request.Run }

func init() {
	module.Describe = func() string {
		return host.Answer(func() string { panic("no workflow: call garboard.Export from init, since main never runs") })
	}
}

// Export makes this the module's workflow. Call it from init, since main never runs.
func Export[S any](workflow Workflow[S]) {
	module.Describe = func() string { return host.Answer(workflow.describe) }
	module.Stages = answering(workflow.stages)
	module.Run = answering(func(text string) (wit.Unit, error) { return wit.Unit{}, workflow.run(text) })
}

func answering[T any](answer func(string) (T, error)) func(string) result[T] {
	return func(text string) result[T] {
		return host.Answer(func() result[T] {
			value, err := answer(text)
			if err != nil {
				return wit.Err[T](lowerError(err))
			}
			return wit.Ok[T, types.Error](value)
		})
	}
}

func (w Workflow[S]) describe() string {
	schema := settings.Schema(reflect.TypeFor[S]())
	if w.Example != nil {
		schema["examples"] = []Object{w.Example}
	}
	wanted := map[string][]any{}
	w.Wants.addTo(wanted, func(entry string) any { return entry })
	w.WantsSettings.addTo(wanted, func(pointer string) any { return Object{"setting": pointer} })
	description := Object{
		"format": format, "name": w.Name, "version": w.Version, "summary": w.Summary,
		"settings": schema, "actions": append([]Action[S]{}, w.Actions...), "permissions": wanted,
	}
	if len(w.Operations) > 0 {
		description["operations"] = each(w.Operations, Operation.describe)
	}
	return document(description)
}

func (w Workflow[S]) stages(text string) (string, error) {
	if err := begin(text); err != nil {
		return "", err
	}
	action, err := w.action()
	if err != nil {
		return "", err
	}
	parsed, err := parseSettings[S](request.Settings)
	if err == nil && w.Check != nil {
		err = w.Check(parsed)
	}
	if err != nil {
		return "", err
	}
	return action.list(parsed)
}

func (w Workflow[S]) run(text string) error {
	if err := begin(text); err != nil {
		return err
	}
	if request.Operation != "" {
		return w.operate()
	}
	action, err := w.action()
	if err != nil {
		return err
	}
	body, err := action.bodyOf(request.Stage, request.Settings)
	if err != nil {
		return err
	}
	return body(request.Node, request.Settings)
}

func (w Workflow[S]) operate() error {
	for _, operation := range w.Operations {
		if operation.name == request.Operation {
			return operation.answer(operation)
		}
	}
	return ErrInvalid.Errorf("%s has no operation `%s`", w.Name, request.Operation)
}

// begin keeps the host's request.
func begin(text string) error {
	if err := parse([]byte(text), &request, "the host's request"); err != nil {
		return err
	}
	if request.Format != format {
		return ErrInvalid.Errorf("the host speaks format %d and this module %d; rebuild it", request.Format, format)
	}
	return nil
}

func (w Workflow[S]) action() (none Action[S], err error) {
	for _, name := range []string{request.Action, Any} {
		for _, action := range w.Actions {
			if action.Name == name {
				return action, nil
			}
		}
	}
	return none, ErrInvalid.Errorf("%s has no action `%s`", w.Name, request.Action)
}
