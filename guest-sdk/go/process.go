package garboard

import (
	exec "garboard/bindings/imports/garboard_workflow_exec"
	files "garboard/bindings/imports/garboard_workflow_files"
	process "garboard/bindings/imports/garboard_workflow_process"
	types "garboard/bindings/imports/garboard_workflow_types"
)

// ObserveLocal is a listed program on the operator's machine that only looks, and so runs in a plan too.
// It starts in the environment file's folder, and has no sudo or follow-ups.
func ObserveLocal(argv ...string) Command { return program(argv, types.Intent_Observe) }

// ChangeLocal is such a program that changes something. A plan withholds it.
func ChangeLocal(argv ...string) Command { return program(argv, types.Intent_Change) }

func program(argv []string, intent types.Intent) Command {
	return newCommand(argv, func(argv []string) *exec.Command { return process.Program(argv, intent) })
}

// WithKubeconfig gives a local program a KUBECONFIG that reaches the cluster as the host does.
// It needs the permissions Kubectl and ClusterKinds for everything.
func (c Command) WithKubeconfig() Command { return c.with(process.WithKubeconfig) }

// WithSSHOptions gives a local program a variable with the options by which ssh reaches the node's address
// as the host does. It needs the permission Sudo on that node.
func (c Command) WithSSHOptions(node Node, variable string) Command {
	return c.with(func(raw *exec.Command) { process.WithSshOptions(raw, node.Name, variable) })
}

// Through passes the file's uploads and downloads through a program of ObserveLocal, such as age, from its
// stdin to its stdout. A plan runs it for an upload too, and such a download is always a change.
func (f File) Through(program Command) File {
	return f.with(func(raw *files.File) {
		opened := program.recipe.open()
		defer opened.Drop()
		process.PassThrough(raw, opened)
	})
}
