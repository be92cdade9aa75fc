package garboard

import (
	"encoding/json"

	reveal "garboard/bindings/imports/garboard_workflow_reveal"
	secrets "garboard/bindings/imports/garboard_workflow_secrets"
	types "garboard/bindings/imports/garboard_workflow_types"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// RandomHex is this many random bytes, as hex text.
func RandomHex(size int) (Secret, error) { return generate(size, "hex") }

// RandomBase64 is this many random bytes, as base64 text.
func RandomBase64(size int) (Secret, error) { return generate(size, "base64") }

// RandomBytes is this many random bytes.
func RandomBytes(size int) (Secret, error) { return generate(size, "raw") }

func generate(size int, encoding string) (Secret, error) {
	raw, err := call(func() result[types.Secret] { return secrets.Generate(unsigned(size), encoding) })
	return Secret{raw.Handle}, err
}

// CheckSecret has the host read its source now, so that a preflight finds one that is missing or empty.
func CheckSecret(secret Secret) error {
	return perform(func() result[wit.Unit] { return secrets.Check(secret.raw()) })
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
	JSONQuoted  Transformation = "json"      // As a quoted string, which YAML reads too.
	ShellQuoted Transformation = "shell"     // As one quoted word.
	Documents   Transformation = "documents" // Those of a YAML stream that aren't empty, as a JSON list.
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
	return callForValue(func() result[types.Value] { return secrets.Merge(input.lower(), string(text)) })
}

// FillJSON is a document as JSON text, which YAML reads too, with each secret in it filled in as a string.
// It is a secret if it holds any.
func FillJSON(document any) (Value, error) {
	text, err := json.Marshal(document)
	if err != nil {
		return Value{}, err
	}
	return callForValue(func() result[types.Value] { return secrets.Fill(string(text)) })
}

// Equal reports whether both have the same text. It is refused for a secret that holds text of the workflow's own.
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
