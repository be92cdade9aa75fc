package garboard

import (
	"encoding/json"
	"errors"
	"maps"
	"time"

	kubectl "garboard/bindings/imports/garboard_workflow_kubectl"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

const editTries = 10

// Objects names one Kubernetes object, or all of a kind that match. Each option returns a changed copy.
//
// Changing calls report whether anything differed; a plan uses the server's dry run. Each value in a
// Secret's data comes back as a Secret, for its base64 text.
type Objects struct {
	recipe recipe[*kubectl.Objects]
	kind   string
	name   string
}

// Kind names all objects of a kind, such as "apps/v1" and "Deployment", until narrowed.
func Kind(apiVersion, kind string) Objects {
	create := func() *kubectl.Objects { return kubectl.MakeObjects(apiVersion, kind) }
	return Objects{recipe[*kubectl.Objects]{create: create}, kind, ""}
}

func (o Objects) with(setter func(*kubectl.Objects, string), value string) Objects {
	o.recipe = o.recipe.with(func(raw *kubectl.Objects) { setter(raw, value) })
	return o
}

// Namespace is, unless set, "default" for a named object, and every namespace for a list.
func (o Objects) Namespace(name string) Objects { return o.with((*kubectl.Objects).Namespace, name) }

// Name takes only the one with this name.
func (o Objects) Name(name string) Objects {
	o.name = name
	return o.with((*kubectl.Objects).Name, name)
}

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

// Get parses the named object. Here and below, a kind that the server lacks is ErrNotFound.
func (o Objects) Get(into any) (exists bool, err error) {
	text, exists, err := found(use(o.recipe, (*kubectl.Objects).Get))
	if !exists {
		return false, err
	}
	return true, parse([]byte(text), into, "a "+o.kind)
}

// Items parses all that match into a slice.
func (o Objects) Items(into any) error {
	items, err := use(o.recipe, (*kubectl.Objects).Items)
	if err != nil {
		return err
	}
	return parseList(items, into, "a list of "+o.kind)
}

// MergePatch sends a JSON merge patch: nil removes a key, and lists are replaced.
func (o Objects) MergePatch(patch any) (changed bool, err error) { return o.patch("merge", patch) }

// Edit merges in the patch that patchFor makes of the named object, unless that is nil, and returns it.
// If somebody else changes the object first, it looks again.
func (o Objects) Edit(patchFor func(Object) (Object, error)) (Object, error) {
	for tries := 0; ; tries++ {
		var object Object
		exists, err := o.Get(&object)
		if err != nil {
			return nil, err
		}
		if !exists {
			return nil, ErrNotFound.Errorf("the cluster has no %s %s", o.kind, o.name)
		}
		metadata, _ := object["metadata"].(Object)
		version := metadata["resourceVersion"]
		patch, err := patchFor(object)
		if patch == nil || err != nil {
			return nil, err
		}
		guarded, err := onlyAt(version, patch)
		if err == nil {
			_, err = o.MergePatch(guarded)
		}
		if err == nil {
			return patch, nil
		}
		if !errors.Is(err, ErrConflict) || tries == editTries {
			return nil, err
		}
	}
}

// onlyAt is a copy of the patch that holds for this version of its object only.
func onlyAt(version any, patch Object) (Object, error) {
	// The patch's own metadata may be of any type.
	own, err := json.Marshal(patch["metadata"])
	if err != nil || version == nil {
		return patch, err
	}
	var written map[string]json.RawMessage
	if err := parse(own, &written, "the patch's metadata"); err != nil {
		return nil, err
	}
	metadata := map[string]json.RawMessage{}
	maps.Copy(metadata, written)
	metadata["resourceVersion"] = json.RawMessage(document(version))
	guarded := maps.Clone(patch)
	guarded["metadata"] = metadata
	return guarded, nil
}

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
