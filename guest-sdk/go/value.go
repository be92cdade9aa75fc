package garboard

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	types "garboard/bindings/imports/garboard_workflow_types"
)

// An Object is a JSON object. A Secret may stand in it wherever a string does.
type Object = map[string]any

// Content is a Value or a Secret.
type Content interface{ lower() types.Value }

// A Secret stands for text that a workflow can use but not read. It is valid for one run.
// In settings, the operator writes { secret: NAME }.
type Secret struct{ handle string }

func (s Secret) lower() types.Value { return types.MakeValueSecret(s.raw()) }
func (s Secret) raw() types.Secret  { return types.Secret{Handle: s.handle} }
func (s Secret) String() string     { return "[secret]" }

func (s Secret) MarshalJSON() ([]byte, error) { return json.Marshal(Object{"$secret": s.handle}) }

func (s *Secret) UnmarshalJSON(text []byte) error {
	var written map[string]string
	if json.Unmarshal(text, &written) != nil || written["$secret"] == "" {
		return errors.New("it is not a secret; write { secret: NAME }")
	}
	s.handle = written["$secret"]
	return nil
}

func (Secret) JSONSchema() Object {
	return Object{
		"type":                 "object",
		"properties":           Object{"secret": Object{"type": "string"}},
		"required":             []string{"secret"},
		"additionalProperties": false,
	}
}

// A Value is bytes that the workflow knows, or a secret that the host fills in.
// In settings it is text, a whole number, a boolean or { secret: NAME }.
type Value struct {
	plain  []byte
	secret *Secret
}

// Text makes a Value.
func Text(text string) Value { return Value{plain: []byte(text)} }

// Textf makes a Value as fmt.Sprintf would. A secret isn't filled in: use Join for that.
func Textf(format string, arguments ...any) Value {
	return Bytes(fmt.Appendf(nil, format, arguments...))
}

// Bytes makes a Value, which shares the slice.
func Bytes(bytes []byte) Value { return Value{plain: bytes} }

// Bytes gives the known bytes. A secret is an error.
func (v Value) Bytes() ([]byte, error) {
	if v.secret != nil {
		return nil, ErrInvalid.Errorf("the value is a secret, which a workflow can't read")
	}
	return v.plain, nil
}

// Text gives the known bytes. A secret is an error.
func (v Value) Text() (string, error) {
	bytes, err := v.Bytes()
	return string(bytes), err
}

// Secret gives the handle. Known bytes are an error.
func (v Value) Secret() (Secret, error) {
	if v.secret == nil {
		return Secret{}, ErrInvalid.Errorf("the value is not a secret")
	}
	return *v.secret, nil
}

func (v Value) String() string {
	if v.secret != nil {
		return v.secret.String()
	}
	return string(v.plain)
}

func (v Value) MarshalJSON() ([]byte, error) {
	if v.secret != nil {
		return v.secret.MarshalJSON()
	}
	if !utf8.Valid(v.plain) {
		return nil, errors.New("the value is not UTF-8")
	}
	return json.Marshal(string(v.plain))
}

func (v *Value) UnmarshalText(text []byte) error {
	*v = Text(string(text))
	return nil
}

func (v *Value) UnmarshalJSON(written []byte) error {
	var (
		text   string
		flag   bool
		whole  int64 // A fraction is refused, since 1.10 would become 1.1.
		secret Secret
	)
	switch {
	case json.Unmarshal(written, &text) == nil:
		*v = Text(text)
	case json.Unmarshal(written, &flag) == nil, json.Unmarshal(written, &whole) == nil:
		*v = Text(string(written))
	case secret.UnmarshalJSON(written) == nil:
		*v = Value{secret: &secret}
	default:
		return fmt.Errorf("%s is neither text nor a secret; put it in quotes", written)
	}
	return nil
}

func (Value) JSONSchema() Object {
	schema := Secret{}.JSONSchema()
	schema["type"] = []string{"string", "integer", "boolean", "object"}
	return schema
}

func (v Value) lower() types.Value {
	if v.secret != nil {
		return v.secret.lower()
	}
	return types.MakeValuePlain(v.plain)
}

func liftValue(raw types.Value) Value {
	if raw.Tag() == types.Value_Secret {
		return Value{secret: &Secret{raw.Secret().Handle}}
	}
	return Bytes(raw.Plain())
}

// A Mode is permission bits, such as 0o644. In settings it is quoted, "0644", since YAML's versions
// disagree on whether a bare 0644 is octal.
type Mode uint32

func (m Mode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint32(m)), nil }

func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 12)
	if err != nil {
		return fmt.Errorf("`%s` is not a mode such as \"0644\"", text)
	}
	*m = Mode(bits)
	return nil
}

func (Mode) JSONSchema() Object {
	return Object{"type": "string", "pattern": "^0?[0-7]{3,4}$", "examples": []string{"0644"}}
}
