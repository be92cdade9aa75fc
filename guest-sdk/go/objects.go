package garboard

import (
	"encoding/json"
	"time"

	kubectl "garboard/bindings/imports/garboard_workflow_kubectl"
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// Objects names one Kubernetes object, or all of a kind that match. Each option returns a changed copy.
//
// Changing calls report whether anything differed; a plan uses the server's dry run. Each value in a
// Secret's data comes back as a Secret, for its base64 text.
type Objects struct {
	recipe recipe[*kubectl.Objects]
	kind   string
}

// Kind names all objects of a kind, such as "apps/v1" and "Deployment", until narrowed.
func Kind(apiVersion, kind string) Objects {
	create := func() *kubectl.Objects { return kubectl.MakeObjects(apiVersion, kind) }
	return Objects{recipe[*kubectl.Objects]{create: create}, kind}
}

func (o Objects) with(setter func(*kubectl.Objects, string), value string) Objects {
	return Objects{o.recipe.with(func(raw *kubectl.Objects) { setter(raw, value) }), o.kind}
}

// Namespace is, unless set, "default" for a named object, and every namespace for a list.
func (o Objects) Namespace(name string) Objects { return o.with((*kubectl.Objects).Namespace, name) }

// Name takes only the one with this name.
func (o Objects) Name(name string) Objects { return o.with((*kubectl.Objects).Name, name) }

// Labels takes a selector such as "app=web,tier!=db".
func (o Objects) Labels(selector string) Objects {
	return o.with((*kubectl.Objects).LabelSelector, selector)
}

// Fields takes a selector such as "spec.nodeName=wk-1".
func (o Objects) Fields(selector string) Objects {
	return o.with((*kubectl.Objects).FieldSelector, selector)
}

// Subresource is one such as "status" or "scale", for gets and patches.
func (o Objects) Subresource(name string) Objects {
	return o.with((*kubectl.Objects).Subresource, name)
}

// Get parses the named object.
func (o Objects) Get(into any) (exists bool, err error) {
	text, exists, err := found(use(o.recipe, (*kubectl.Objects).Get))
	if !exists {
		return false, err
	}
	return true, parse([]byte(text), into, "a "+o.kind)
}

// Items parses all that match into a slice. A kind that the server lacks is ErrNotFound.
func (o Objects) Items(into any) error {
	items, err := use(o.recipe, (*kubectl.Objects).Items)
	if err != nil {
		return err
	}
	return parseList(items, into, "a list of "+o.kind)
}

// MergePatch sends a JSON merge patch: nil removes a key, and lists are replaced.
func (o Objects) MergePatch(patch any) (changed bool, err error) { return o.patch("merge", patch) }

// StrategicPatch sends a strategic merge patch, for built-in kinds.
func (o Objects) StrategicPatch(patch any) (changed bool, err error) {
	return o.patch("strategic", patch)
}

// JSONPatch sends a list of operations.
func (o Objects) JSONPatch(patch any) (changed bool, err error) { return o.patch("json", patch) }

func (o Objects) patch(style string, patch any) (bool, error) {
	text, err := json.Marshal(patch)
	if err != nil {
		return false, err
	}
	return use(o.recipe, func(raw *kubectl.Objects) result[bool] { return raw.Patch(style, string(text)) })
}

// Delete asks for the named object's deletion, and doesn't wait for it.
func (o Objects) Delete() (changed bool, err error) { return use(o.recipe, (*kubectl.Objects).Delete) }

// Wait waits for "exists", "deleted", "rollout", or "condition=TYPE" with an optional "=STATUS".
// Without a name, at least one object must match, and all that do must meet it.
func (o Objects) Wait(until string, timeout time.Duration) error {
	_, err := use(o.recipe, func(raw *kubectl.Objects) result[wit.Unit] {
		return raw.Wait(until, milliseconds(timeout))
	})
	return err
}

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

// KeepOthersFields fails with ErrConflict where another manager owns a field, in place of taking it over.
func (m Manifests) KeepOthersFields() Manifests {
	return Manifests{m.recipe.with((*kubectl.Manifests).KeepOthersFields)}
}

// Apply applies them, in order.
func (m Manifests) Apply() (changed bool, err error) {
	return use(m.recipe, (*kubectl.Manifests).Apply)
}

// Apply applies one object or a List. The host fills in its secrets.
func Apply(object any) (changed bool, err error) {
	text, err := json.Marshal(object)
	if err != nil {
		return false, err
	}
	return NewManifests(Bytes(text)).Apply()
}

// Create posts an object, as a change, and parses the answer unless that is nil.
func Create(object, answer any) error { return post(object, answer, types.Intent_Change) }

// Review posts an access review, which only looks, and parses the answer.
func Review(object, answer any) error { return post(object, answer, types.Intent_Observe) }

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
