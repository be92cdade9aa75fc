package settings

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Mistake is a value that doesn't fit its type.
type Mistake struct {
	Pointer string
	Cause   error
}

// Decode is json.Unmarshal with defaults and durations. Nothing, or null, counts as an empty object.
func Decode(written json.RawMessage, into any) *Mistake {
	return decode(written, reflect.ValueOf(into).Elem(), "")
}

// step escapes a key as one step of a JSON pointer.
func step(key string) string {
	return "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

func decode(written json.RawMessage, into reflect.Value, pointer string) *Mistake {
	of := into.Type()
	hasParts := !readsItself(of)
	if written == nil || string(written) == "null" {
		if hasParts && of.Kind() == reflect.Struct {
			return decodeStruct(nil, into, pointer)
		}
		return nil
	}
	var items []json.RawMessage
	var members map[string]json.RawMessage
	var err error
	switch {
	case of == durationType:
		err = decodeDuration(written, into)
	case of.Kind() == reflect.Pointer:
		into.Set(reflect.New(of.Elem()))
		return decode(written, into.Elem(), pointer)
	case hasParts && of.Kind() == reflect.Struct && json.Unmarshal(written, &members) == nil:
		return decodeStruct(members, into, pointer)
	case hasParts && of.Kind() == reflect.Map && json.Unmarshal(written, &members) == nil:
		return decodeMap(members, into, pointer)
	case hasParts && of.Kind() == reflect.Slice && json.Unmarshal(written, &items) == nil:
		return decodeSlice(items, into, pointer)
	default:
		err = json.Unmarshal(written, into.Addr().Interface())
	}
	if err != nil {
		return &Mistake{pointer, err}
	}
	return nil
}

func decodeStruct(members map[string]json.RawMessage, into reflect.Value, pointer string) *Mistake {
	for _, field := range fields(into.Type()) {
		written := members[field.key]
		if text, ok := field.Tag.Lookup("default"); ok && written == nil {
			written = literal(field.Type, text)
		}
		if mistake := decode(written, into.FieldByIndex(field.Index), pointer+step(field.key)); mistake != nil {
			return mistake
		}
	}
	return nil
}

func decodeMap(members map[string]json.RawMessage, into reflect.Value, pointer string) *Mistake {
	into.Set(reflect.MakeMap(into.Type()))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value := reflect.New(into.Type().Elem()).Elem()
		if mistake := decode(members[key], value, pointer+step(key)); mistake != nil {
			return mistake
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
	}
	return nil
}

func decodeSlice(items []json.RawMessage, into reflect.Value, pointer string) *Mistake {
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for index, item := range items {
		if mistake := decode(item, into.Index(index), pointer+"/"+strconv.Itoa(index)); mistake != nil {
			return mistake
		}
	}
	return nil
}

// Go's own notation, with spaces and whole days.
func decodeDuration(written json.RawMessage, into reflect.Value) error {
	const day = 24 * time.Hour
	wrong := fmt.Errorf("%s is not a duration such as 90s, 5m or 1d 12h", written)
	var text string
	if json.Unmarshal(written, &text) != nil || text == "" {
		return wrong
	}
	days, rest, hasDays := strings.Cut(strings.ReplaceAll(text, " ", ""), "d")
	if !hasDays {
		days, rest = "0", days
	}
	count, badDays := strconv.ParseUint(days, 10, 16)
	duration, badRest := time.ParseDuration("0" + rest)
	if badDays != nil || badRest != nil || duration > math.MaxInt64-time.Duration(count)*day {
		return wrong
	}
	into.SetInt(int64(time.Duration(count)*day + duration))
	return nil
}
