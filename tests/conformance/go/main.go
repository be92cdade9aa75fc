// The conformance module in Go. ../README.md has the rules.
package main

import (
	"fmt"

	gb "garboard"
	"garboard/ops"
)

type Settings struct {
	Site      string    `json:"site" doc:"A plain server."`
	Mutual    string    `json:"mutual" doc:"A server that asks for a client's certificate."`
	Open      string    `json:"open" doc:"A server whose certificate nobody trusts."`
	Namespace string    `json:"namespace" doc:"A namespace of the module's own."`
	Token     gb.Secret `json:"token" doc:"Its text is: open sesame."`
}

// functions are those of the stage's interface that it took to see this.
func say(functions string, seen ...any) {
	line := fmt.Sprintln(seen...)
	gb.Note("%s = %s", functions, line[:len(line)-1])
}

// An error that the transcript doesn't expect is a panic, which names its line.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func present[T any](value T, exists bool, err error) T {
	if !must(exists, err) {
		panic("it is missing")
	}
	return value
}

func absent[T any](_ T, exists bool, err error) bool { return !must(exists, err) }

// code takes all that a call returned.
func code(results ...any) string {
	if err, failed := results[len(results)-1].(error); failed {
		return string(gb.CodeOf(err))
	}
	return "no error"
}

// A plan withholds the change, and so can't know its output.
func withheld(node gb.Node, _ Settings) error {
	output := must(node.Change("echo", "made").Output())
	say("withheld", output.Withheld())
	say("result", code(must(ops.Run(gb.On(node), ops.RunArguments{Script: "echo made"})).Stdout.Get()))
	text, err := output.Text()
	if err != nil {
		return fmt.Errorf("read what was made: %w", err)
	}
	say("output", text)
	return nil
}

func hostError(node gb.Node, _ Settings) error {
	return fmt.Errorf("wrapped: %w", node.ObserveSh("echo why >&2; exit 3").Run())
}

func init() {
	onN1 := func(name string, run func(gb.Node, Settings) error) gb.Stage { return gb.Each(name, run).Nodes("n1") }
	all := []string{gb.Any}
	gb.Export(gb.Workflow[Settings]{
		Name:    "conformance",
		Version: "1.0.0",
		Wants: gb.Permissions{
			Exec: all, Sudo: all, Kubectl: all, ClusterKinds: all, HTTP: all,
			Process: []string{"printenv", "rev"}, Reveal: []string{"token"}, Write: []string{"local"},
		},
		Operations: []gb.Operation{gb.Offer("mark", "Leaves a mark", mark)},
		Actions: []gb.Action[Settings]{
			{Name: "apply", Summary: "Call everything", Stages: []gb.Stage{
				onN1("exec", exec),
				onN1("files", files),
				onN1("kubectl", kubectl),
				onN1("process", process),
				gb.Once("http", http),
				gb.Once("state", state),
				gb.Once("secrets", secrets),
				gb.Once("reveal", reveal),
				gb.Once("inventory", inventory),
				onN1("report", report),
				onN1("care", care),
				onN1("operations", calls),
			}},
			{Name: "helpers", Summary: "Use what the SDK adds", Stages: helpers()},
			{Name: "computed", Summary: "List stages by the inventory", StagesFrom: computed},
			{Name: "end", Summary: "End badly", Stages: []gb.Stage{
				onN1("host-error", hostError),
				onN1("own-error", func(gb.Node, Settings) error { return gb.ErrWaiting.Errorf("ask a person") }),
				onN1("crash", func(gb.Node, Settings) error { panic("the disk is on fire") }),
			}},
			{Name: "withhold", Summary: "Need a change's output", Stages: []gb.Stage{onN1("need", withheld)}},
		},
	})
}

func main() {}
