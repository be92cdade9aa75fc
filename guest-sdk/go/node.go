package garboard

import (
	"encoding/json"
	"slices"
	"strings"

	exec "garboard/bindings/imports/garboard_workflow_exec"
	files "garboard/bindings/imports/garboard_workflow_files"
	inventory "garboard/bindings/imports/garboard_workflow_inventory"
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// A Node is a machine of the inventory.
type Node struct {
	_    growing
	Name string `json:"name"`
	// What the host calls it.
	Address string `json:"address"`
	// What the other nodes call it.
	ClusterAddress string            `json:"cluster_address"`
	Groups         []string          `json:"groups"`
	Labels         map[string]string `json:"labels"`
	// Each is key=value:Effect or key:Effect.
	Taints []string                   `json:"taints"`
	Vars   map[string]json.RawMessage `json:"vars"`
	// "ssh", "local" or "none".
	Reach string `json:"reach"`
}

// Nodes lists those with this name or in this group, or "all", in natural order.
func Nodes(selector string) (nodes []Node, err error) {
	listed, err := call(func() result[[]string] { return inventory.Nodes(selector) })
	if err == nil {
		err = parseList(listed, &nodes, "the inventory")
	}
	return nodes, err
}

// FirstNode is the node with this name, or the first in this group. None is ErrNotFound.
func FirstNode(selector string) (Node, error) {
	nodes, err := Nodes(selector)
	if err != nil {
		return Node{}, err
	}
	if len(nodes) == 0 {
		return Node{}, ErrNotFound.Errorf("no node is named `%s` or is in such a group", selector)
	}
	return nodes[0], nil
}

// Matches takes a node's name, a group's, or "all".
func (n Node) Matches(selector string) bool {
	return selector == "all" || selector == n.Name || slices.Contains(n.Groups, selector)
}

// IsControlPlane goes by its group. A node in neither control-plane nor worker is one if it is named cp-*
// or *-cp-*.
func (n Node) IsControlPlane() bool {
	byName := !slices.Contains(n.Groups, "worker") && strings.Contains("-"+strings.ToLower(n.Name), "-cp-")
	return slices.Contains(n.Groups, "control-plane") || byName
}

// Var parses one of Vars, and reports whether it is set.
func (n Node) Var(name string, into any) (bool, error) {
	written, ok := n.Vars[name]
	if !ok {
		return false, nil
	}
	if err := json.Unmarshal(written, into); err != nil {
		return true, ErrInvalid.Errorf("the var `%s` of %s: %w", name, n.Name, err)
	}
	return true, nil
}

// Observe makes a command that only looks, and so runs in a plan too. No shell stands before argv.
func (n Node) Observe(argv ...string) Command { return n.command(argv, types.Intent_Observe) }

// Change makes a command that changes something. A plan withholds it.
func (n Node) Change(argv ...string) Command { return n.command(argv, types.Intent_Change) }

// ObserveSh is Observe for a POSIX shell script, with the arguments as $1 and so on.
func (n Node) ObserveSh(script string, arguments ...string) Command {
	return n.Observe(append([]string{"sh", "-c", script, "sh"}, arguments...)...)
}

// ChangeSh is Change for a POSIX shell script, with the arguments as $1 and so on.
func (n Node) ChangeSh(script string, arguments ...string) Command {
	return n.Change(append([]string{"sh", "-c", script, "sh"}, arguments...)...)
}

func (n Node) command(argv []string, intent types.Intent) Command {
	return newCommand(argv, func(argv []string) *exec.Command { return exec.MakeCommand(n.Name, argv, intent) })
}

// File names a path on this node. A relative one starts in the login user's home.
func (n Node) File(path string) File {
	return File{recipe[*files.File]{create: func() *files.File { return files.MakeFile(n.Name, path) }}}
}

// IsOwed reports whether a change of this workflow, in any run, left this follow-up owed.
func (n Node) IsOwed(followUp string) (bool, error) {
	return call(func() result[bool] { return exec.IsOwed(n.Name, followUp) })
}

// Owe notes a follow-up, before a change that has no Owes: a program's, a request's or the cluster's.
func (n Node) Owe(followUp string) error {
	return perform(func() result[wit.Unit] { return exec.Owe(n.Name, followUp) })
}

// Settle clears a follow-up, once it has succeeded.
func (n Node) Settle(followUp string) error {
	return perform(func() result[wit.Unit] { return exec.Settle(n.Name, followUp) })
}

// IfOwed does a follow-up if it is owed, clears it, and reports whether it was owed.
//
// A run that is cut off before the clearing does the work again. For exactly once, give the last
// command Settles.
func (n Node) IfOwed(followUp string, work func() error) (bool, error) {
	owed, err := n.IsOwed(followUp)
	if err != nil || !owed {
		return false, err
	}
	if err := work(); err != nil {
		return true, err
	}
	return true, n.Settle(followUp)
}
