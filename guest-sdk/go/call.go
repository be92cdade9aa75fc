package garboard

// Calling operations. The package garboard/ops has the bundled ones, typed.

import (
	"encoding/json"
	"maps"
	"slices"

	operations "garboard/bindings/imports/garboard_workflow_operations"
)

// A Call is where and how an operation runs. The zero one has no node, as for an operation on the cluster.
// Each option returns a changed copy.
type Call struct {
	node    *Node
	sudo    bool
	notify  []string
	handles string
	vars    Object
}

// A call as it crosses the WIT.
type callInput[JSON any] struct {
	Node    string          `json:"node,omitempty"`
	Sudo    bool            `json:"sudo"`
	Notify  []string        `json:"notify,omitempty"`
	Handles string          `json:"handles,omitempty"`
	Vars    map[string]JSON `json:"vars,omitempty"`
	With    JSON            `json:"with,omitempty"`
}

// On makes a call for this node.
func On(node Node) Call { return Call{node: &node} }

// Sudo acts as root.
func (c Call) Sudo() Call {
	c.sudo = true
	return c
}

// Notify notes on the node, before each change, that this follow-up is owed.
func (c Call) Notify(followUp string) Call {
	c.notify = append(slices.Clip(c.notify), followUp)
	return c
}

// Handles runs the operation only if this follow-up is owed, and then clears it.
func (c Call) Handles(followUp string) Call {
	c.handles = followUp
	return c
}

// Vars gives templates more variables. Secrets may stand in them.
func (c Call) Vars(more Object) Call {
	vars := Object{}
	maps.Copy(vars, c.vars)
	maps.Copy(vars, more)
	c.vars = vars
	return c
}

// Var parses one of the call's variables, and reports whether it is set.
func (c Call) Var(name string, into any) (bool, error) {
	value, ok := c.vars[name]
	if !ok {
		return false, nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		return true, err
	}
	return true, parse(text, into, "the var "+name)
}

// Run runs builtin:MODULE/OPERATION or ID/OPERATION, under this workflow's grants, and parses its result
// into what `into` points to, unless that is nil.
func (c Call) Run(operation string, arguments, into any) error {
	input := callInput[any]{Sudo: c.sudo, Notify: c.notify, Handles: c.handles, Vars: c.vars, With: arguments}
	if c.node != nil {
		input.Node = c.node.Name
	}
	text, err := json.Marshal(input)
	if err != nil {
		return ErrInvalid.Errorf("the arguments of %s: %w", operation, err)
	}
	output, err := call(func() result[string] { return operations.Call(valid(operation), string(text)) })
	if err != nil || into == nil {
		return err
	}
	return parse([]byte(output), into, "the result of "+operation)
}

// Node is the call's node. For a call with none, it has no name, and whatever uses it fails.
func (c Call) Node() Node {
	if c.node == nil {
		return Node{}
	}
	return *c.node
}

// File names a path on the node, with this call's Sudo and Notify.
func (c Call) File(path string) File {
	file := c.Node().File(path)
	if c.sudo {
		file = file.Sudo()
	}
	for _, followUp := range c.notify {
		file = file.Owes(followUp)
	}
	return file
}

// Observe makes a command that only looks, with this call's Sudo.
func (c Call) Observe(argv ...string) Command { return c.asUser(c.Node().Observe(argv...)) }

// Change makes a command that changes something, with this call's Sudo and Notify.
func (c Call) Change(argv ...string) Command {
	command := c.asUser(c.Node().Change(argv...))
	for _, followUp := range c.notify {
		command = command.Owes(followUp)
	}
	return command
}

func (c Call) asUser(command Command) Command {
	if c.sudo {
		return command.Sudo()
	}
	return command
}

// A Field is a part of an operation's result, which a plan may not know.
type Field[T any] struct {
	value    T
	withheld bool
}

// Get gives the value, which is zero if the result lacks it. What a plan can't know is ErrWithheld.
func (f Field[T]) Get() (T, error) {
	if f.withheld {
		return f.value, ErrWithheld.Errorf("an operation's result is known after apply")
	}
	return f.value, nil
}

func (f *Field[T]) UnmarshalJSON(text []byte) error {
	var members map[string]json.RawMessage
	f.withheld = json.Unmarshal(text, &members) == nil && members["$withheld"] != nil
	if f.withheld || string(text) == "null" {
		return nil
	}
	return json.Unmarshal(text, &f.value)
}

// Given is for an optional argument whose zero has a meaning, as in Enabled: garboard.Given(false).
func Given[T any](value T) *T { return &value }
