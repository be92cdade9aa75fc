package garboard

import (
	"encoding/json"
	"fmt"

	state "garboard/bindings/imports/garboard_workflow_state"
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// A Store has keys, each with bytes or a secret. A plan's writes last only as long as the plan.
type Store struct {
	recipe recipe[*state.Store]
	// Reading a missing key is an error.
	isStrict bool
}

// Durable has this workflow's own keys, kept between runs. A secret needs the environment's state_key.
func Durable() Store { return newStore(state.StoreDurable) }

// ThisRun has this workflow's own keys, passed between the stages of one run. The operator can leave out
// the stage that sets one, so reading a missing key is ErrNotFound.
func ThisRun() Store { return Store{recipe: newStore(state.StoreThisRun).recipe, isStrict: true} }

// Optional has the same keys, for a stage that can do without one: a missing key is no error.
func (s Store) Optional() Store { return Store{recipe: s.recipe} }

// Outputs has what this workflow offers to the others, kept between runs.
func Outputs() Store {
	return newStore(func() *state.Store { return state.StoreOutputs(wit.None[string]()) })
}

// OutputsOf has what the workflow with this id offers. It can only be read.
func OutputsOf(workflow string) Store {
	return newStore(func() *state.Store { return state.StoreOutputs(wit.Some(workflow)) })
}

func newStore(create func() *state.Store) Store {
	return Store{recipe: recipe[*state.Store]{create: create}}
}

// Get gives a key's value.
func (s Store) Get(key string) (value Value, exists bool, err error) {
	raw, exists, err := found(use(s.recipe, func(raw *state.Store) maybe[types.Value] { return raw.Get(key) }))
	if !exists && err == nil && s.isStrict {
		const cause = "the one that does may have been left out by --only, --from, --skip, --nodes or `skip`"
		err = ErrNotFound.Errorf("no stage of this run has set `%s`; %s", key, cause)
	}
	if !exists {
		return Value{}, false, err
	}
	return liftValue(raw), true, nil
}

// GetText gives a key's text.
func (s Store) GetText(key string) (text string, exists bool, err error) {
	return getAs(s, key, Value.Text)
}

// GetSecret gives a key's secret.
func (s Store) GetSecret(key string) (secret Secret, exists bool, err error) {
	return getAs(s, key, Value.Secret)
}

// GetJSON parses what SetJSON stored.
func (s Store) GetJSON(key string, into any) (exists bool, err error) {
	text, exists, err := getAs(s, key, Value.Bytes)
	if !exists || err != nil {
		return exists, err
	}
	return true, parse(text, into, "the state key `"+key+"`")
}

func getAs[T any](s Store, key string, convert func(Value) (T, error)) (converted T, exists bool, err error) {
	value, exists, err := s.Get(key)
	if exists {
		if converted, err = convert(value); err != nil {
			err = fmt.Errorf("read the state key `%s`: %w", key, err)
		}
	}
	return converted, exists, err
}

// Set sets a key, or deletes it for nil.
func (s Store) Set(key string, value Content) error {
	_, err := use(s.recipe, func(raw *state.Store) result[wit.Unit] { return raw.Set(key, unlessNil(value)) })
	return err
}

// SetJSON sets a key to JSON. A secret's handle in it is worthless after this run: store secrets by Set.
func (s Store) SetJSON(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Set(key, Bytes(text))
}

// Delete deletes a key.
func (s Store) Delete(key string) error { return s.Set(key, nil) }

// SetIfAbsent sets the key only if it is absent, and reports whether it did.
func (s Store) SetIfAbsent(key string, value Content) (bool, error) {
	return s.swap(key, wit.None[[]byte](), value)
}

// Swap sets the key, or deletes it for nil, only if it holds the expected bytes, and reports whether it did.
func (s Store) Swap(key string, expected []byte, value Content) (bool, error) {
	return s.swap(key, wit.Some(expected), value)
}

func (s Store) swap(key string, expected wit.Option[[]byte], value Content) (bool, error) {
	return use(s.recipe, func(raw *state.Store) result[bool] { return raw.Swap(key, expected, unlessNil(value)) })
}

// GetOrMake gives a key's value, made first if it is absent. Nodes that race all get the same one.
func (s Store) GetOrMake(key string, create func() (Content, error)) (Value, error) {
	s = s.Optional()
	value, exists, err := s.Get(key)
	if exists || err != nil {
		return value, err
	}
	made, err := create()
	if err != nil {
		return Value{}, err
	}
	if _, err := s.SetIfAbsent(key, made); err != nil {
		return Value{}, err
	}
	if value, exists, err = s.Get(key); !exists && err == nil {
		err = fmt.Errorf("the state key `%s` was deleted while it was made", key)
	}
	return value, err
}

// Keys lists those that start with the prefix, sorted.
func (s Store) Keys(prefix string) ([]string, error) {
	return use(s.recipe, func(raw *state.Store) result[[]string] { return raw.Keys(prefix) })
}

func unlessNil(value Content) wit.Option[types.Value] {
	if value == nil {
		return wit.None[types.Value]()
	}
	return wit.Some(value.lower())
}
