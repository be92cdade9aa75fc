package garboard

import (
	"encoding/json"
	"slices"
)

// An Action is something that an operator can run: apply, reset, backup.
type Action[S any] struct {
	_ growing
	// Any stands for all that aren't declared.
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// It is refused without --nodes.
	NeedsNodes bool    `json:"needs_nodes"`
	Stages     []Stage `json:"-"`
	// Adds stages that depend on the settings or the inventory. Each instance calls it again to find its
	// function, with its node's overrides merged in, so an override must not take a stage away.
	StagesFrom func(S) ([]Stage, error) `json:"-"`
	// The one function of all of those, which are then made by Named. An instance needs no list to find it,
	// so these stages can use SettingsAt.
	Body Body `json:"-"`
}

func (a Action[S]) computed(settings S) ([]Stage, error) {
	if a.StagesFrom == nil {
		return nil, nil
	}
	return a.StagesFrom(settings)
}

func (a Action[S]) list(settings S) (string, error) {
	computed, err := a.computed(settings)
	if err != nil {
		return "", err
	}
	stages, rolling := []Object{}, []Object{}
	for index, stage := range slices.Concat(a.Stages, computed) {
		canRun := stage.body != nil
		if index >= len(a.Stages) && a.Body.run != nil {
			canRun = stage.body == nil
		} else if index >= len(a.Stages) {
			canRun = canRun && stage.options["settings_at"] == nil
		}
		if !canRun {
			return "", ErrInvalid.Errorf("an instance could not find the function of the stage `%s`: Named and "+
				"the action's Body go together, and a computed stage needs them for SettingsAt", stage.name)
		}
		if group := stage.options["group"]; stage.batch != nil {
			if group == nil {
				return "", ErrInvalid.Errorf("the stage `%s` is rolling but has no group", stage.name)
			}
			rolling = slices.DeleteFunc(rolling, func(earlier Object) bool { return earlier["group"] == group })
			rolling = append(rolling, Object{"group": group, "batch": *stage.batch})
		}
		stages = append(stages, stage.with("name", stage.name).options)
	}
	return document(Object{"format": format, "stages": stages, "rolling": rolling}), nil
}

func (a Action[S]) bodyOf(name string, written json.RawMessage) (body, error) {
	isIt := func(stage Stage) bool { return stage.name == name }
	if index := slices.IndexFunc(a.Stages, isIt); index >= 0 {
		return a.Stages[index].body, nil
	}
	if a.Body.run != nil {
		return a.Body.run, nil
	}
	settings, err := parseSettings[S](written)
	if err != nil {
		return nil, err
	}
	computed, err := a.computed(settings)
	if err != nil {
		return nil, err
	}
	if index := slices.IndexFunc(computed, isIt); index >= 0 {
		return computed[index].body, nil
	}
	return nil, ErrInvalid.Errorf("these settings have no stage `%s`; an override can't add or remove a stage", name)
}
