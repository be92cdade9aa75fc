package garboard

// What every call across the border to the host shares.

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	types "garboard/bindings/imports/garboard_workflow_types"
	"garboard/internal/host"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

type (
	result[T any] = wit.Result[T, types.Error]
	maybe[T any]  = result[wit.Option[T]]
)

// As a struct's blank field, it rules out literals without keys, and ==. So the struct can grow.
type growing [0]func()

func lift[T any](answer result[T]) (value T, err error) {
	if answer.IsErr() {
		return value, liftError(answer.Err())
	}
	return answer.Ok(), nil
}

func call[T any](ask func() result[T]) (T, error) { return lift(host.Call(ask)) }

func perform(ask func() result[wit.Unit]) error {
	_, err := call(ask)
	return err
}

func found[T any](option wit.Option[T], err error) (value T, ok bool, _ error) {
	return option.SomeOr(value), option.IsSome(), err
}

// A recipe makes a resource of the host's. Builders hold one, so that they are plain values, which can be
// copied and used again, and so that a module imports only the setters that it calls.
type recipe[R interface{ Drop() }] struct {
	create  func() R
	setters []func(R)
}

func (r recipe[R]) with(setter func(R)) recipe[R] {
	return recipe[R]{r.create, append(slices.Clip(r.setters), setter)}
}

func (r recipe[R]) open() R {
	resource := r.create()
	for _, set := range r.setters {
		set(resource)
	}
	return resource
}

func use[R interface{ Drop() }, T any](r recipe[R], ask func(R) result[T]) (T, error) {
	resource := r.open()
	defer resource.Drop()
	return call(func() result[T] { return ask(resource) })
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for index, item := range items {
		converted[index] = convert(item)
	}
	return converted
}

func dropAll[R interface{ Drop() }](resources []R) {
	for _, resource := range resources {
		resource.Drop()
	}
}

// Rounded up, so that a short time doesn't become none.
func milliseconds(duration time.Duration) uint64 {
	return (uint64(max(duration, 0)) + 999_999) / 1_000_000
}

func unsigned(count int) uint32 { return uint32(min(max(count, 0), math.MaxUint32)) }

func unlessEmpty(text string) wit.Option[string] {
	if text == "" {
		return wit.None[string]()
	}
	return wit.Some(text)
}

// A Go string may hold any bytes, but one that isn't UTF-8 would end the instance at the border.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func trimmed(printed []byte) string {
	return strings.TrimRightFunc(valid(string(printed)), unicode.IsSpace)
}

// document encodes what the SDK itself put together.
func document(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func parse(text []byte, into any, what string) error {
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("parse %s: %w", what, err)
	}
	return nil
}

func parseList(items []string, into any, what string) error {
	return parse([]byte("["+strings.Join(items, ",")+"]"), into, what)
}
