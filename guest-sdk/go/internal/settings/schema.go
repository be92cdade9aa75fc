package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"
)

type schema = map[string]any

type described interface{ JSONSchema() map[string]any }

const durationPattern = `^([0-9]+d ?)?([0-9]+(\.[0-9]+)?(ms|s|m|h) ?)*$`

// Schema describes a type, and refuses unknown keys. A type or tag that makes no sense is a panic.
func Schema(of reflect.Type) map[string]any {
	walk := walk{open: map[reflect.Type]bool{}, names: map[reflect.Type]string{}, definitions: schema{}}
	root := walk.describe(of)
	if len(walk.definitions) > 0 {
		root["$defs"] = walk.definitions
	}
	return root
}

// Only a type that holds itself gets a name and a definition.
type walk struct {
	open        map[reflect.Type]bool
	names       map[reflect.Type]string
	definitions schema
}

func (w walk) describe(of reflect.Type) schema {
	if w.open[of] {
		if w.names[of] == "" {
			w.names[of] = strconv.Itoa(len(w.names))
		}
		return schema{"$ref": "#/$defs/" + w.names[of]}
	}
	w.open[of] = of.Name() != ""
	defer delete(w.open, of)
	shape := w.shape(of)
	if name := w.names[of]; name != "" {
		w.definitions[name] = maps.Clone(shape)
	}
	return shape
}

func (w walk) shape(of reflect.Type) schema {
	value := reflect.New(of)
	switch kind := of.Kind(); {
	case is[described](of):
		return maps.Clone(value.Interface().(described).JSONSchema())
	case of == durationType:
		return schema{"type": "string", "pattern": durationPattern, "minLength": 1, "examples": []string{"5m"}}
	case is[encoding.TextUnmarshaler](of):
		return schema{"type": "string"}
	case is[json.Unmarshaler](of), kind == reflect.Interface && of.NumMethod() == 0:
		return schema{}
	case kind == reflect.String:
		return schema{"type": "string"}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case value.Elem().CanInt():
		return schema{"type": "integer"}
	case value.Elem().CanUint() && of.Bits() < 64:
		return schema{"type": "integer", "minimum": 0, "maximum": uint64(math.MaxUint64) >> (64 - of.Bits())}
	case value.Elem().CanUint():
		return schema{"type": "integer", "minimum": 0}
	case value.Elem().CanFloat():
		return schema{"type": "number"}
	case kind == reflect.Pointer:
		return w.describe(of.Elem())
	case kind == reflect.Slice:
		return schema{"type": "array", "items": w.describe(of.Elem())}
	case kind == reflect.Map && of.Key().Kind() == reflect.String:
		return schema{"type": "object", "additionalProperties": w.describe(of.Elem())}
	case kind == reflect.Struct:
		return w.object(of)
	}
	panic(fmt.Sprintf("a setting can't have the type %s", of))
}

func (w walk) object(of reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, field := range fields(of) {
		if properties[field.key] != nil {
			panic(fmt.Sprintf("%s has two settings named `%s`", of, field.key))
		}
		properties[field.key] = w.property(field)
		if !field.optional {
			required = append(required, field.key)
		}
	}
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func (w walk) property(field field) schema {
	property := w.describe(field.Type)
	checked := func(tag, text string, as reflect.Type) json.RawMessage {
		value := literal(as, text)
		if mistake := decode(value, reflect.New(as).Elem(), ""); mistake != nil {
			panic(fmt.Sprintf("the tag %s:%q of the setting %s is wrong: %v", tag, text, field.Name, mistake.Cause))
		}
		return value
	}
	for tag, keyword := range map[string]string{"doc": "description", "pattern": "pattern"} {
		if text, ok := field.Tag.Lookup(tag); ok {
			property[keyword] = text
		}
	}
	for _, tag := range []string{"minimum", "maximum"} {
		if text, ok := field.Tag.Lookup(tag); ok {
			property[tag] = checked(tag, text, reflect.TypeFor[float64]())
		}
	}
	if text, ok := field.Tag.Lookup("default"); ok {
		property["default"] = checked("default", text, field.Type)
	}
	if text, ok := field.Tag.Lookup("enum"); ok {
		var choices []json.RawMessage
		for choice := range strings.SplitSeq(text, ",") {
			choices = append(choices, checked("enum", strings.TrimSpace(choice), field.Type))
		}
		property["enum"] = choices
	}
	return property
}
