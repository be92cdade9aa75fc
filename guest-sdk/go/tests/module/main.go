// What the conformance suite leaves out: settings, computed stages, and the collector. tests/e2e/go_sdk.rs runs it.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"time"

	gb "garboard"
)

type Common struct {
	Colour string `json:"colour" default:"red" enum:"red,blue"`
}

type Step struct {
	Name  string        `json:"name"`
	Pause time.Duration `json:"pause" default:"1d 1m"`
	Then  []Step        `json:"then,omitempty"`
}

type Settings struct {
	Common
	Port   uint16              `json:"port" default:"443" minimum:"1" doc:"Where it listens."`
	Strict bool                `json:"strict" default:"true"`
	Mode   gb.Mode             `json:"mode" default:"0640"`
	Range  *netip.Prefix       `json:"range"`
	Values map[string]gb.Value `json:"values,omitempty"`
	Steps  []Step              `json:"steps,omitempty"`
}

func show(settings Settings) error {
	gb.Note("%v %v %v %o %v %v", settings.Colour, settings.Port, settings.Strict, settings.Mode, settings.Range, settings.Steps)
	filled, err := gb.FillJSON(settings.Values)
	if err == nil {
		_, err = gb.LocalFile("filled.json").Write(filled)
	}
	gb.Note("not UTF-8: %s", []byte{255})
	return err
}

func steps(settings Settings) (stages []gb.Stage, _ error) {
	for index, step := range settings.Steps {
		stages = append(stages, gb.Named(step.Name).SettingsAt(fmt.Sprintf("/steps/%d", index)))
	}
	return stages, nil
}

func step(_ *gb.Node, step Step) error {
	gb.Note("%s pauses for %v", gb.CurrentRun().Stage, step.Pause)
	return nil
}

// Takes more from the host than the memory limit holds, so the collector must run, and never at a bad time.
func churn(Settings) error {
	large := bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	for round := range 100 {
		want := large[round:]
		joined, err := gb.Join(gb.Bytes(want))
		if got, _ := joined.Bytes(); err != nil || !bytes.Equal(got, want) {
			return fmt.Errorf("round %d came back changed: %w", round, err)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	gb.Note("collected: %v", memory.NumGC > 0)
	return nil
}

func codes(Settings) error {
	_, missing := gb.FirstNode("absent")
	outer := fmt.Errorf("outer: %w", gb.ErrWaiting.Errorf("inner: %w", missing))
	gb.Note("%s %v %s", gb.CodeOf(outer), errors.Is(outer, gb.ErrNotFound), gb.CodeOf(errors.New("plain")))
	return nil
}

func overrun(settings Settings) error { return errors.New(settings.Steps[7].Name) }

func init() {
	gb.Export(gb.Workflow[Settings]{
		Name:    "sdk-test",
		Version: "1.0.0",
		Wants:   gb.Permissions{Write: []string{"filled.json"}},
		Actions: []gb.Action[Settings]{
			{Name: "apply", Stages: []gb.Stage{gb.Once("show", show), gb.Once("codes", codes)}, StagesFrom: steps, Body: gb.Shared(step)},
			{Name: "churn", Stages: []gb.Stage{gb.Once("churn", churn)}},
			{Name: "overrun", Stages: []gb.Stage{gb.Once("overrun", overrun)}},
		},
	})
}

func main() {}
