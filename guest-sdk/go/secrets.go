package garboard

import (
	"bytes"
	"encoding/json"

	reveal "garboard/bindings/imports/garboard_workflow_reveal"
	secrets "garboard/bindings/imports/garboard_workflow_secrets"
	types "garboard/bindings/imports/garboard_workflow_types"
)

// RandomHex is this many random bytes, as hex text.
func RandomHex(size uint32) (Secret, error) { return generate(size, "hex") }

// RandomBase64 is this many random bytes, as base64 text.
func RandomBase64(size uint32) (Secret, error) { return generate(size, "base64") }

// RandomBytes is this many random bytes.
func RandomBytes(size uint32) (Secret, error) { return generate(size, "raw") }

func generate(size uint32, encoding string) (Secret, error) {
	raw, err := call(func() result[types.Secret] { return secrets.Generate(size, encoding) })
	return Secret{raw.Handle}, err
}

// Join puts the parts end to end. The result is a secret if any of them is.
func Join(parts ...Content) (Value, error) {
	lowered := each(parts, Content.lower)
	return callForValue(func() result[types.Value] { return secrets.Join(lowered) })
}

// A Transformation is something that the host can do to a secret.
type Transformation string

const (
	Trim        Transformation = "trim"
	LastLine    Transformation = "last-line"
	Base64      Transformation = "base64"
	FromBase64  Transformation = "from-base64"
	Hex         Transformation = "hex"
	URLEncoded  Transformation = "url"
	JSONQuoted  Transformation = "json"  // As a quoted string, which YAML reads too.
	ShellQuoted Transformation = "shell" // As one quoted word.
)

// Pointer takes that part of a JSON or YAML document, such as /users/0/name.
func Pointer(pointer string) Transformation { return Transformation("pointer:" + pointer) }

// Transform gives a secret if the input is one.
func Transform(input Content, how Transformation) (Value, error) {
	return callForValue(func() result[types.Value] { return secrets.Transform(input.lower(), string(how)) })
}

// Merge merges a patch into a JSON or YAML map, and gives YAML, or the input if nothing differs.
// nil removes a key, and a list's items merge by their name. If there is any secret, the result is a joined one.
func Merge(input Content, patch any) (Value, error) {
	text, err := json.Marshal(patch)
	if err != nil {
		return Value{}, err
	}
	return Transform(input, Transformation("merge:"+string(text)))
}

// FillJSON is a document as JSON text, which YAML reads too, with each secret in it filled in as a string.
// It is a secret if it holds any.
func FillJSON(document any) (Value, error) {
	// Inside a JSON string these quotes would be escaped, so only a real handle matches.
	opening := []byte(`{"$secret":`)
	rest, err := json.Marshal(document)
	if err != nil {
		return Value{}, err
	}
	var parts []Content
	for start := bytes.Index(rest, opening); start >= 0; start = bytes.Index(rest, opening) {
		var secret Secret
		decoder := json.NewDecoder(bytes.NewReader(rest[start:]))
		if err := decoder.Decode(&secret); err != nil {
			return Value{}, err
		}
		quoted, err := Transform(secret, JSONQuoted)
		if err != nil {
			return Value{}, err
		}
		parts = append(parts, Bytes(rest[:start]), quoted)
		rest = rest[start+int(decoder.InputOffset()):]
	}
	if parts == nil {
		return Bytes(rest), nil
	}
	return Join(append(parts, Bytes(rest))...)
}

// Equal reports whether both have the same text. It is refused for a secret that came from Join.
func Equal(a, b Secret) (bool, error) {
	return call(func() result[bool] { return secrets.Equal(a.raw(), b.raw()) })
}

// Reveal gives a secret's text. It needs the permission Reveal, and shows in the module's imports.
func Reveal(secret Secret) ([]byte, error) {
	return call(func() result[[]byte] { return reveal.Text(secret.raw()) })
}

func callForValue(ask func() result[types.Value]) (Value, error) {
	raw, err := call(ask)
	if err != nil {
		return Value{}, err
	}
	return liftValue(raw), nil
}
