package garboard

import (
	"encoding/json"

	kubectl "garboard/bindings/imports/garboard_workflow_kubectl"
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// Manifests are objects to apply on the server's side. Each option returns a changed copy.
type Manifests struct{ recipe recipe[*kubectl.Manifests] }

// NewManifests takes YAML or JSON: one object, a List, or several documents.
func NewManifests(text Content) Manifests {
	create := func() *kubectl.Manifests { return kubectl.MakeManifests(text.lower()) }
	return Manifests{recipe[*kubectl.Manifests]{create: create}}
}

// LocalManifests takes local files and folders, to apply in one call. See AddLocal.
func LocalManifests(paths ...string) Manifests { return NewManifests(Text("")).AddLocal(paths...) }

// Add adds one more file, whose name appears in errors.
func (m Manifests) Add(name string, text Content) Manifests {
	return Manifests{m.recipe.with(func(raw *kubectl.Manifests) { raw.Add(name, text.lower()) })}
}

// AddLocal adds local files, and the .yaml, .yml and .json files of folders. The host reads them
// when they are applied, in any encoding that kubectl takes. It needs the permission to read them.
func (m Manifests) AddLocal(paths ...string) Manifests {
	for _, path := range paths {
		m.recipe = m.recipe.with(func(raw *kubectl.Manifests) { raw.AddLocal(path) })
	}
	return m
}

// AddOutput adds one more file: what an observing command prints, such as `kustomize build`. It reaches neither
// the module nor a recording. The command runs each time that the manifests are used.
func (m Manifests) AddOutput(name string, program Command) Manifests {
	return Manifests{m.recipe.with(func(raw *kubectl.Manifests) {
		command := program.recipe.open()
		defer command.Drop()
		raw.AddOutput(name, command)
	})}
}

// IgnoreFields names fields that are set when their object is created, and afterwards left as the
// cluster has them, such as "Deployment/web:/spec/replicas".
func (m Manifests) IgnoreFields(fields ...string) Manifests {
	for _, field := range fields {
		m.recipe = m.recipe.with(func(raw *kubectl.Manifests) { raw.IgnoreField(field) })
	}
	return m
}

// Namespace is for objects that name none; "default" unless set.
func (m Manifests) Namespace(name string) Manifests {
	return Manifests{m.recipe.with(func(raw *kubectl.Manifests) { raw.Namespace(name) })}
}

// Apply reads every file, then applies the objects in the order of their kinds. It takes over the
// fields of `kubectl apply`, and any field that it sets and another manager owns.
func (m Manifests) Apply() (changed bool, err error) {
	return use(m.recipe, (*kubectl.Manifests).Apply)
}

// An Identity names one object.
type Identity struct {
	_          growing
	APIVersion string `json:"api_version"`
	Kind       string `json:"kind"`
	// Empty for a kind that has none.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// For a namespace or definition that has left its set: an object of any set that would go with it.
	NeededBy string `json:"needed_by"`
	// Set for one that has left its set, and could not be looked at.
	Error Object `json:"error"`
}

// An AppliedSet is what ApplyAs found.
type AppliedSet struct {
	_       growing
	Changed bool `json:"changed"`
	// How many objects the manifests hold.
	Count int `json:"count"`
	// This run has applied other objects under the name, so these became a further set.
	Repeated bool `json:"repeated"`
	// The set's earlier objects that still exist, and that nobody has replaced or applies from elsewhere.
	Left []Identity `json:"left"`
}

// ApplyAs is Apply, and the host remembers the objects as this workflow's set of this name. It deletes nothing.
func (m Manifests) ApplyAs(set string) (applied AppliedSet, err error) {
	text, err := use(m.recipe, func(raw *kubectl.Manifests) result[string] { return raw.ApplyAs(set) })
	if err == nil {
		err = parse([]byte(text), &applied, "the applied set")
	}
	return applied, err
}

// Identities says which objects these are. It only looks.
func (m Manifests) Identities() (identities []Identity, err error) {
	listed, err := use(m.recipe, (*kubectl.Manifests).Identities)
	if err == nil {
		err = parseList(listed, &identities, "the objects' identities")
	}
	return identities, err
}

// Preview is for objects that a program is to apply: a live plan shows how they differ from those before,
// without the data of Secrets. Any other run does nothing.
func (m Manifests) Preview(before Manifests) error {
	earlier := before.recipe.open()
	defer earlier.Drop()
	_, err := use(m.recipe, func(raw *kubectl.Manifests) result[wit.Unit] { return raw.Preview(earlier) })
	return err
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
