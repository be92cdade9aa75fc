"""Files on nodes, and in granted folders of the operator's machine."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict, Unpack

from wit_world.imports import files as host
from wit_world.imports import process

from ._commands import Command
from ._host import call, names, refuse_unknown, results
from .secrets import Secret, Value, _to_host

Path = str | os.PathLike[str]


class FileOptions(TypedDict, total=False):
    sudo: bool
    mode: int
    """Unless set, a file keeps its mode, or gets 0o644. A secret or a private source closes it to others."""
    owner: str
    group: str
    owes: str | Sequence[str]
    """Follow-ups to note on the node before any change to this file."""
    hide_diff: bool
    """Keeps the old and new content out of diffs."""
    show_diff: bool
    """Lets diffs and recordings hold the content, although the mode denies others."""


@dataclass(frozen=True, kw_only=True)
class Metadata:
    kind: str
    """`file`, `directory`, `symlink` or `other`."""
    size: int
    mode: int
    owner: str
    group: str
    target: str | None
    """Where a symlink points."""


class File:
    """A path, and how to treat it. `Node.file` and `File.local` make one.

    Reads of a missing path give None. Each changing call does only what differs, and returns whether
    anything did. In a plan, later reads see the planned content.
    """

    def __init__(self, node: str | None, path: Path, options: FileOptions) -> None:
        refuse_unknown(options, FileOptions.__optional_keys__)
        self._node, self.path, self._options = node, os.fspath(path), options

    @classmethod
    def local(cls, path: Path, **options: Unpack[FileOptions]) -> "File":
        """A path on the operator's machine, relative to the environment file."""
        return cls(None, path, options)

    def stat(self) -> Metadata | None:
        """Describes a symlink itself. The other calls, but `remove` and `link`, follow it."""
        it = call(self._open().stat)
        if it is None:
            return None
        return Metadata(
            kind=it.kind, size=it.size, mode=it.mode, owner=it.owner, group=it.group, target=it.target
        )

    def exists(self) -> bool:
        """Whether anything stands at the path, even a dead symlink."""
        return self.stat() is not None

    def read(self) -> bytes | None:
        return call(self._open().read)

    def read_text(self) -> str | None:
        """The content, which must be UTF-8."""
        content = self.read()
        return None if content is None else content.decode()

    def read_secret(self) -> Secret | None:
        secret = call(self._open().read_secret)
        return None if secret is None else Secret(secret.handle)

    def sha256(self) -> str | None:
        """In lower-case hex."""
        return call(self._open().sha256)

    def entries(self) -> list[str] | None:
        """The names in a folder, sorted."""
        return call(self._open().entries)

    def write(self, content: Value) -> bool:
        """Replaces the content, atomically wherever it can, making missing folders above it."""
        return call(self._open().write, _to_host(content))

    def upload(self, local_path: Path, *, through: Command | None = None) -> bool:
        """Like `write`, with the host streaming the content from the operator's machine.

        `through` is an observing command of `process`, such as age, that turns its stdin into its stdout.
        """
        return call(self._open(through).upload, os.fspath(local_path))

    def download(self, local_path: Path, *, through: Command | None = None) -> bool:
        """Streams the file to the operator's machine, 0600. With `through` it is always a change."""
        return call(self._open(through).download, os.fspath(local_path))

    def make_directory(self) -> bool:
        return call(self._open().make_directory)

    def link(self, target: Path) -> bool:
        """Makes the path a symlink."""
        return call(self._open().link, os.fspath(target))

    def remove(self, *, recursive: bool = False) -> bool:
        """A folder must be empty unless `recursive`, which never enters another mounted file system."""
        return call(self._open().remove, bool(recursive))

    def _open(self, through: Command | None = None) -> host.File:
        node, options = self._node, self._options
        file = call(host.File.local, self.path) if node is None else call(host.File, node, self.path)
        if options.get("sudo"):
            file.sudo()
        if options.get("hide_diff"):
            file.hide_diff()
        if options.get("show_diff"):
            file.show_diff()
        if "mode" in options:
            call(file.mode, options["mode"])
        if "owner" in options:
            call(file.owner, options["owner"])
        if "group" in options:
            call(file.group, options["group"])
        for follow_up in names(options.get("owes", ())):
            call(file.owes, follow_up)
        if through is not None:
            call(process.pass_through, file, through._open())
        return file


def read_all(files: Iterable[File]) -> list[bytes | None]:
    """Reads files in one round trip, in the same order. The first error is raised."""
    return results(call(host.read_all, [file._open() for file in files]))


def write_all(writes: Iterable[tuple[File, Value]]) -> list[bool]:
    """Writes different files side by side. All are tried, and the first error is raised."""
    return results(call(host.write_all, [(file._open(), _to_host(content)) for file, content in writes]))
