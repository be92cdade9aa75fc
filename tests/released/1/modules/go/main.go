package main

import (
	"time"

	gb "garboard"
)

type Settings struct {
	Server string `json:"server" doc:"The time server."`
}

func timeSync(node gb.Node, settings Settings) error {
	config := node.File("/etc/chrony/conf.d/site.conf").Sudo().Owes("restart")
	if _, err := config.Write(gb.Textf("server %s iburst\n", settings.Server)); err != nil {
		return err
	}
	if _, err := node.IfOwed("restart", node.Change("systemctl", "restart", "chrony").Sudo().Run); err != nil {
		return err
	}
	return gb.WaitFor("clock in sync", time.Minute, node.Observe("chronyc", "waitsync", "1").Succeeds)
}

func init() {
	gb.Export(gb.Workflow[Settings]{
		Name:    "clock",
		Version: "1.0.0",
		Wants:   gb.Permissions{Exec: []string{"all"}, Sudo: []string{"all"}},
		Actions: []gb.Action[Settings]{{Name: "apply", Stages: []gb.Stage{gb.Each("time-sync", timeSync)}}},
	})
}

func main() {} // Go needs it, and never runs it.
