package garboard

import (
	"encoding/json"
	"reflect"
	"slices"

	operations "garboard/bindings/imports/garboard_workflow_operations"
	"garboard/internal/settings"
)

// An Operation is something that a module offers to steps and to other modules. Like a stage, it looks before
// it changes.
type Operation struct {
	name, summary string
	needsNode     bool
	arguments     reflect.Type
	result        reflect.Type
	// Parses the arguments, and gives the work that is left.
	prepare func(Call, json.RawMessage) (func() (any, error), error)
	// Only Offer names answerOperation, so that a module with no operations doesn't import what that calls.
	answer func(Operation) error
}

// Changed is the result of an operation that has nothing more to tell.
type Changed struct {
	Changed bool `json:"changed" doc:"Whether anything differed."`
}

// Offer makes an operation on one node. A and R are structs with the tags of settings, and R has `changed`
// and no time.Duration. If A has `Check() error`, that comes before each run, and for a step also before
// anything connects.
func Offer[A, R any](name, summary string, run func(Call, A) (R, error)) Operation {
	prepare := func(call Call, written json.RawMessage) (func() (any, error), error) {
		var arguments A
		if mistake := settings.Decode(written, &arguments); mistake != nil {
			return nil, InSettings(mistake.Pointer, "bad arguments at %s: %v", mistake.Pointer, mistake.Cause)
		}
		if checked, ok := any(&arguments).(interface{ Check() error }); ok {
			if err := checked.Check(); err != nil {
				return nil, err
			}
		}
		return func() (any, error) { return run(call, arguments) }, nil
	}
	return Operation{name, summary, true, reflect.TypeFor[A](), reflect.TypeFor[R](), prepare, answerOperation}
}

// WithoutNode says that it needs no node, as one on the cluster doesn't.
func (o Operation) WithoutNode() Operation {
	o.needsNode = false
	return o
}

func (o Operation) describe() Object {
	return Object{
		"name": o.name, "summary": o.summary, "needs_node": o.needsNode,
		"arguments": settings.Schema(o.arguments), "result": settings.Schema(o.result),
	}
}

func answerOperation(o Operation) error {
	input := request.Input
	if o.needsNode && input.Node == "" {
		return ErrInvalid.Errorf("`%s` needs a node", o.name)
	}
	if !o.needsNode && (len(input.Notify) > 0 || input.Handles != "" && input.Node == "") {
		return ErrInvalid.Errorf("`%s` changes no node, and follow-ups are kept on nodes", o.name)
	}
	// Without Handles, or else the first operation that the function calls would clear the follow-up.
	given := Call{sudo: input.Sudo, notify: input.Notify, vars: Object{}}
	for name, value := range input.Vars {
		given.vars[name] = value
	}
	if input.Node != "" {
		nodes, err := Nodes(input.Node)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(nodes, func(node Node) bool { return node.Name == input.Node })
		if index < 0 {
			return ErrNotFound.Errorf("`%s` is none of this workflow's nodes", input.Node)
		}
		given.node = &nodes[index]
	}
	work, err := o.prepare(given, input.With)
	if err != nil || request.CheckOnly {
		return err
	}
	var output any = Changed{}
	perform := func() (err error) {
		output, err = work()
		return err
	}
	if input.Handles == "" {
		err = perform()
	} else {
		_, err = given.node.IfOwed(input.Handles, perform)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(output)
	if err == nil {
		operations.Answer(string(text))
	}
	return err
}
