// Package settings derives a JSON Schema from a Go type, and fills that type from the host's JSON.
package settings

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

var durationType = reflect.TypeFor[time.Duration]()

type field struct {
	reflect.StructField
	key      string
	optional bool
}

// fields lists a struct's settings, with those of the structs that it embeds.
func fields(of reflect.Type) []field {
	var found []field
	for index := range of.NumField() {
		member := of.Field(index)
		key, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch {
		case member.Anonymous && key == "" && member.Type.Kind() == reflect.Struct && !readsItself(member.Type):
			for _, inner := range fields(member.Type) {
				inner.Index = slices.Concat(member.Index, inner.Index)
				found = append(found, inner)
			}
		case member.IsExported() && key != "-":
			_, hasDefault := member.Tag.Lookup("default")
			omitted := strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")
			optional := hasDefault || omitted || member.Type.Kind() == reflect.Pointer
			found = append(found, field{member, cmp.Or(key, member.Name), optional})
		}
	}
	return found
}

// literal reads a tag's value: as it stands for a type that takes text, and otherwise as JSON.
func literal(of reflect.Type, text string) json.RawMessage {
	for of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of == durationType || of.Kind() == reflect.String || is[encoding.TextUnmarshaler](of) {
		quoted, _ := json.Marshal(text)
		return quoted
	}
	return json.RawMessage(text)
}

func readsItself(of reflect.Type) bool {
	return is[json.Unmarshaler](of) || is[encoding.TextUnmarshaler](of)
}

func is[Interface any](of reflect.Type) bool {
	_, ok := reflect.New(of).Interface().(Interface)
	return ok
}
