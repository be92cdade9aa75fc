package main

import gb "garboard"

type Settings struct {
	Greeting string `json:"greeting" doc:"What to say."`
}

// greet runs for each node. It may run again after any interruption, so it changes only what differs.
func greet(node gb.Node, settings Settings) error {
	system, err := node.Observe("uname", "-s").Text()
	if err != nil {
		return err
	}
	_, err = node.File("out/greeting.txt").Write(gb.Textf("%s from %s\n", settings.Greeting, system))
	return err
}

func init() {
	gb.Export(gb.Workflow[Settings]{
		Name:    "my-module",
		Version: "0.1.0",
		Wants:   gb.Permissions{Exec: []string{"all"}},
		Actions: []gb.Action[Settings]{
			{Name: "apply", Summary: "Leave a greeting", Stages: []gb.Stage{gb.Each("greet", greet)}},
		},
	})
}

func main() {} // Go needs it, and never runs it.
