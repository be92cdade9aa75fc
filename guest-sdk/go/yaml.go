package garboard

// YAMLDocuments parses the documents of a YAML stream that aren't empty into a slice, by its json tags.
func YAMLDocuments(text []byte, into any) error {
	list, err := Transform(Bytes(text), Documents)
	if err != nil {
		return err
	}
	return parse(list.plain, into, "the YAML documents")
}
