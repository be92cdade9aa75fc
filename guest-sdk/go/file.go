package garboard

import (
	"errors"

	files "garboard/bindings/imports/garboard_workflow_files"
	types "garboard/bindings/imports/garboard_workflow_types"
	"garboard/internal/host"

	wit "go.bytecodealliance.org/pkg/wit/types"
)

// A File is a path, and how to treat it. Each option returns a changed copy.
//
// Reads report whether the path exists. Each changing call looks first, does only what differs, and reports
// whether anything did. In a plan, later reads see the planned content.
type File struct{ recipe recipe[*files.File] }

// Metadata is what Stat finds.
type Metadata struct {
	_ growing
	// "file", "directory", "symlink" or "other".
	Kind  string
	Size  int64
	Mode  Mode
	Owner string
	Group string
	// Where a symlink points.
	Target string
}

// LocalFile names a path on the operator's machine, relative to the environment file.
func LocalFile(path string) File {
	return File{recipe[*files.File]{create: func() *files.File { return files.FileLocal(path) }}}
}

func (f File) with(setter func(*files.File)) File { return File{f.recipe.with(setter)} }

// Sudo acts as root.
func (f File) Sudo() File { return f.with((*files.File).Sudo) }

// Mode sets the permission bits. Without it a file keeps its own, and a new one gets 0o644.
// One that gets a secret or a private source is closed to others.
func (f File) Mode(mode Mode) File { return f.with(func(raw *files.File) { raw.Mode(uint32(mode)) }) }

// Owner sets the owner, which a file otherwise keeps.
func (f File) Owner(user string) File { return f.with(func(raw *files.File) { raw.Owner(user) }) }

// Group sets the group, which a file otherwise keeps.
func (f File) Group(group string) File { return f.with(func(raw *files.File) { raw.Group(group) }) }

// Owes notes on the node, before any change to this file, that a follow-up is owed.
func (f File) Owes(followUp string) File { return f.with(func(raw *files.File) { raw.Owes(followUp) }) }

// HideDiff keeps the old and new content out of diffs.
func (f File) HideDiff() File { return f.with((*files.File).HideDiff) }

// ShowDiff lets diffs and recordings hold the content, although the mode denies others.
func (f File) ShowDiff() File { return f.with((*files.File).ShowDiff) }

// Stat describes a symlink itself. The other calls, but Remove and Link, follow it.
func (f File) Stat() (about Metadata, exists bool, err error) {
	raw, exists, err := found(use(f.recipe, (*files.File).Stat))
	return Metadata{
		Kind: raw.Kind, Size: int64(raw.Size), Mode: Mode(raw.Mode),
		Owner: raw.Owner, Group: raw.Group, Target: raw.Target.SomeOr(""),
	}, exists, err
}

// Exists reports whether anything stands at the path, even a dead symlink.
func (f File) Exists() (bool, error) {
	_, exists, err := f.Stat()
	return exists, err
}

// Read gives the content.
func (f File) Read() (content []byte, exists bool, err error) {
	return found(use(f.recipe, (*files.File).Read))
}

// ReadText gives the content.
func (f File) ReadText() (content string, exists bool, err error) {
	bytes, exists, err := f.Read()
	return string(bytes), exists, err
}

// ReadSecret gives the content as a secret.
func (f File) ReadSecret() (content Secret, exists bool, err error) {
	raw, exists, err := found(use(f.recipe, (*files.File).ReadSecret))
	return Secret{raw.Handle}, exists, err
}

// SHA256 gives the content's digest, in lower-case hex.
func (f File) SHA256() (digest string, exists bool, err error) {
	return found(use(f.recipe, (*files.File).Sha256))
}

// Entries gives the names in a folder, sorted.
func (f File) Entries() (names []string, exists bool, err error) {
	return found(use(f.recipe, (*files.File).Entries))
}

// Write replaces the file atomically, making missing folders above it.
func (f File) Write(content Content) (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Write(content.lower()) })
}

// Upload is like Write, with the host streaming the content from the operator's machine.
func (f File) Upload(localPath string) (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Upload(localPath) })
}

// Download streams the file to the operator's machine, where it gets the mode 0600.
func (f File) Download(localPath string) (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Download(localPath) })
}

// MakeDirectory makes the path a folder.
func (f File) MakeDirectory() (changed bool, err error) {
	return use(f.recipe, (*files.File).MakeDirectory)
}

// Link makes the path a symlink.
func (f File) Link(target string) (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Link(target) })
}

// Remove removes a file, a symlink or an empty folder.
func (f File) Remove() (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Remove(false) })
}

// RemoveAll removes a folder with its content, never entering another mounted file system.
func (f File) RemoveAll() (changed bool, err error) {
	return use(f.recipe, func(raw *files.File) result[bool] { return raw.Remove(true) })
}

// ReadAll reads files in one round trip, in the same order. Only a missing or unread file is nil.
func ReadAll(paths ...File) ([][]byte, error) {
	opened := each(paths, func(file File) *files.File { return file.recipe.open() })
	defer dropAll(opened)
	contents, failures := make([][]byte, len(paths)), make([]error, len(paths))
	for index, answer := range host.Call(func() []maybe[[]byte] { return files.ReadAll(opened) }) {
		var exists bool
		contents[index], exists, failures[index] = found(lift(answer))
		if exists && contents[index] == nil {
			contents[index] = []byte{}
		}
	}
	return contents, errors.Join(failures...)
}

// A FileWrite is one part of WriteAll.
type FileWrite struct {
	_       growing
	File    File
	Content Content
}

// WriteAll writes different files side by side, so that unchanged ones cost one round trip in all.
// All are tried, and it reports whether each changed.
func WriteAll(writes ...FileWrite) ([]bool, error) {
	opened := each(writes, func(write FileWrite) *files.File { return write.File.recipe.open() })
	defer dropAll(opened)
	pairs := make([]wit.Tuple2[*files.File, types.Value], len(writes))
	for index, write := range writes {
		pairs[index].F0, pairs[index].F1 = opened[index], write.Content.lower()
	}
	changed, failures := make([]bool, len(writes)), make([]error, len(writes))
	for index, answer := range host.Call(func() []result[bool] { return files.WriteAll(pairs) }) {
		changed[index], failures[index] = lift(answer)
	}
	return changed, errors.Join(failures...)
}
