package garboard

import (
	"encoding/json"

	kubectl "garboard/bindings/imports/garboard_workflow_kubectl"
	types "garboard/bindings/imports/garboard_workflow_types"
)

// Manifests are objects to apply on the server's side. Each option returns a changed copy.
type Manifests struct{ recipe recipe[*kubectl.Manifests] }

// NewManifests takes YAML or JSON: one object, a List, or several documents.
func NewManifests(text Content) Manifests {
	create := func() *kubectl.Manifests { return kubectl.MakeManifests(text.lower()) }
	return Manifests{recipe[*kubectl.Manifests]{create: create}}
}

// Namespace is for objects that name none; "default" unless set.
func (m Manifests) Namespace(name string) Manifests {
	return Manifests{m.recipe.with(func(raw *kubectl.Manifests) { raw.Namespace(name) })}
}

// Apply applies them, in order. It takes over any field that another manager owns.
func (m Manifests) Apply() (changed bool, err error) {
	return use(m.recipe, (*kubectl.Manifests).Apply)
}

// ApplyObject applies one object or a List. The host fills in its secrets.
func ApplyObject(object any) (changed bool, err error) {
	text, err := json.Marshal(object)
	if err != nil {
		return false, err
	}
	return NewManifests(Bytes(text)).Apply()
}

// CreateObject posts an object, as a change, and parses the answer unless that is nil.
func CreateObject(object, answer any) error { return post(object, answer, types.Intent_Change) }

// ReviewAccess posts an access review, which only looks, and parses the answer.
func ReviewAccess(object, answer any) error { return post(object, answer, types.Intent_Observe) }

func post(object, answer any, intent types.Intent) error {
	text, err := json.Marshal(object)
	if err != nil {
		return err
	}
	created, err := call(func() result[string] { return kubectl.Create(string(text), intent) })
	if err != nil || answer == nil {
		return err
	}
	return parse([]byte(created), answer, "the created object")
}
