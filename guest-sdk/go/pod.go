package garboard

import (
	exec "garboard/bindings/imports/garboard_workflow_exec"
	kubectl "garboard/bindings/imports/garboard_workflow_kubectl"
	types "garboard/bindings/imports/garboard_workflow_types"
)

// A Pod names one, for what only pods can do.
type Pod struct {
	_               growing
	Namespace, Name string
	// For its logs and commands. It may be empty.
	Container string
}

// Evict reports false if it is gone already. A disruption budget's refusal is ErrBusy.
func (p Pod) Evict() (changed bool, err error) { return use(p.recipe(), (*kubectl.Pod).Evict) }

// Logs is the end of its log.
func (p Pod) Logs(lastLines int) (string, error) {
	return use(p.recipe(), func(raw *kubectl.Pod) result[string] { return raw.Logs(unsigned(lastLines)) })
}

// Observe makes a command that only looks. It has no sudo, variables, folder, scratch files or follow-ups.
func (p Pod) Observe(argv ...string) Command { return p.command(argv, types.Intent_Observe) }

// Change makes a command that changes something, with the same limits.
func (p Pod) Change(argv ...string) Command { return p.command(argv, types.Intent_Change) }

func (p Pod) command(argv []string, intent types.Intent) Command {
	return newCommand(argv, func(argv []string) *exec.Command {
		raw := p.recipe().open()
		defer raw.Drop()
		return raw.Command(argv, intent)
	})
}

func (p Pod) recipe() recipe[*kubectl.Pod] {
	pod := recipe[*kubectl.Pod]{create: func() *kubectl.Pod { return kubectl.MakePod(p.Namespace, p.Name) }}
	if p.Container == "" {
		return pod
	}
	return pod.with(func(raw *kubectl.Pod) { raw.Container(p.Container) })
}
