"""The Kubernetes API. Changing calls return whether anything differed; a plan uses the server's dry run.

Each value in a Secret's `data` comes back as a `Secret` that stands for its base64 text.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from wit_world.imports import exec as commands
from wit_world.imports import kubectl as host
from wit_world.imports import types

from ._commands import Command, Place
from ._errors import Conflict, NotFound
from ._files import File
from ._host import Duration, call, intent, milliseconds, names
from .inventory import Node
from .secrets import Value, _dumps, _loads, _to_host

__all__ = [
    "ManifestFile",
    "Object",
    "Objects",
    "Pod",
    "apply",
    "apply_as",
    "apply_files",
    "create",
    "identities",
    "preview",
    "publish_connection",
    "review",
    "server_info",
]

Object = dict[str, Any]

_EDIT_TRIES = 10


@dataclass(frozen=True)
class Objects:
    """One object, or all of a kind that match: `Objects("apps/v1", "Deployment", "web", namespace="shop")`."""

    api_version: str
    kind: str
    name: str | None = None
    _: KW_ONLY
    namespace: str | None = None
    """Unless set, `default` for a named object, and every namespace for a list."""
    labels: str | None = None
    """Such as `app=web,tier!=db`."""
    fields: str | None = None
    """Such as `spec.nodeName=wk-1`."""
    subresource: str | None = None
    """Such as `status` or `scale`, for `get` and `patch`."""

    def get(self) -> Object | None:
        """The named object, if it exists. Here and below, a kind that the server lacks raises `NotFound`."""
        text = call(self._open().get)
        return None if text is None else _parse(text)

    def items(self) -> list[Object]:
        """All that match."""
        return [_parse(text) for text in call(self._open().items)]

    def patch(self, patch: Any, *, style: Literal["merge", "strategic", "json"] = "merge") -> bool:
        return call(self._open().patch, style, _dumps(patch))

    def edit(self, patch_for: Callable[[Object], Object | None]) -> Object | None:
        """Merges in the patch that `patch_for` makes of the named object, and returns it.

        If somebody else changes the object first, it looks again.
        """
        tries = 0
        while True:
            found = self.get()
            if found is None:
                raise NotFound(f"the cluster has no {self.kind} {self.name}")
            version = found["metadata"].get("resourceVersion")
            patch = patch_for(found)
            if patch is None:
                return None
            if version is not None:
                patch = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": version}}
            try:
                self.patch(patch)
                return patch
            except Conflict:
                tries += 1
                if tries > _EDIT_TRIES:
                    raise

    def delete(self) -> bool:
        """Asks for the named object's deletion, and doesn't wait for it."""
        return call(self._open().delete)

    def wait(self, until: str, *, timeout: Duration) -> None:
        """Waits for `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS`.

        Without a name, at least one object must match, and all that do must meet it.
        """
        call(self._open().wait, until, milliseconds(timeout))

    def _open(self) -> host.Objects:
        objects = call(host.Objects, self.api_version, self.kind)
        for value, narrow in (
            (self.name, objects.name),
            (self.namespace, objects.namespace),
            (self.labels, objects.label_selector),
            (self.fields, objects.field_selector),
            (self.subresource, objects.subresource),
        ):
            if value is not None:
                call(narrow, value)
        return objects


@dataclass(frozen=True)
class Pod(Place):
    """What only pods can do. Its commands have no `sudo`, `env`, `cwd`, scratch files or follow-ups."""

    namespace: str
    name: str
    _: KW_ONLY
    container: str | None = None
    """For its logs and commands."""

    def evict(self) -> bool:
        """False if it is gone already. A disruption budget's refusal raises `Busy`."""
        return call(self._open_pod().evict)

    def logs(self, last_lines: int) -> str:
        return call(self._open_pod().logs, last_lines)

    def _open(self, argv: list[str], intent: types.Intent) -> commands.Command:
        return call(self._open_pod().command, argv, intent)

    def _open_pod(self) -> host.Pod:
        pod = call(host.Pod, self.namespace, self.name)
        if self.container is not None:
            call(pod.container, self.container)
        return pod


def apply(
    manifests: Value | Mapping[str, Any] | list[Object],
    *,
    namespace: str | None = None,
    ignore_fields: Iterable[str] = (),
) -> bool:
    """Applies an object, a list of them, or YAML or JSON text, on the server's side.

    It takes over the fields of `kubectl apply`, and any field that it sets and another manager owns.
    `namespace` is for objects that name none. Each of `ignore_fields`, such as `Deployment/web:/spec/replicas`,
    is set when its object is created, and afterwards left as the cluster has it.
    """
    if isinstance(manifests, list):
        manifests = {"apiVersion": "v1", "kind": "List", "items": manifests}
    text = _dumps(dict(manifests)) if isinstance(manifests, Mapping) else manifests
    return call(_adjust(call(host.Manifests, _to_host(text)), namespace, ignore_fields).apply)


ManifestFile = str | tuple[str, Value | Command]
"""The path of a local file or folder, which the host reads; or a name for errors, with a text or with an
observing command that prints one. What that prints reaches neither the module nor a recording."""


def apply_files(
    *files: ManifestFile, namespace: str | None = None, ignore_fields: Iterable[str] = ()
) -> bool:
    """Like `apply`, for several files, whose objects are ordered by kind across all of them."""
    return call(_open(files, namespace, ignore_fields).apply)


def apply_as(
    name: str, *files: ManifestFile, namespace: str | None = None, ignore_fields: Iterable[str] = ()
) -> Object:
    """Like `apply_files`, and the host remembers the objects as this workflow's set of this name.

    It deletes nothing, and gives `changed`, `count`, `repeated` and `left`, as wit/kubectl.wit says.
    """
    return _parse(call(_open(files, namespace, ignore_fields).apply_as, name))


def identities(*files: ManifestFile, namespace: str | None = None) -> list[Object]:
    """Each object's `api_version`, `kind`, `namespace` and `name`. It only looks."""
    return [_parse(text) for text in call(_open(files, namespace).identities)]


def preview(*files: ManifestFile, before: Iterable[ManifestFile], namespace: str | None = None) -> None:
    """For objects that a program is to apply: a live plan shows how they differ from `before`."""
    call(_open(files, namespace).preview, _open(before, namespace))


def _open(
    files: Iterable[ManifestFile], namespace: str | None, ignore_fields: Iterable[str] = ()
) -> host.Manifests:
    opened = call(host.Manifests, _to_host(""))
    for file in files:
        if isinstance(file, str):
            call(opened.add_local, file)
        elif isinstance(file[1], Command):
            call(opened.add_output, file[0], file[1]._open())
        else:
            call(opened.add, file[0], _to_host(file[1]))
    return _adjust(opened, namespace, ignore_fields)


def _adjust(opened: host.Manifests, namespace: str | None, ignore_fields: Iterable[str]) -> host.Manifests:
    if namespace is not None:
        call(opened.namespace, namespace)
    for field in names(ignore_fields):
        call(opened.ignore_field, field)
    return opened


def create(document: Object) -> Object:
    """Posts an object, as a change, and returns the answer."""
    return _parse(call(host.create, _dumps(document), intent(changes=True)))


def review(document: Object) -> Object:
    """Posts an access review, which only looks, and returns the answer."""
    return _parse(call(host.create, _dumps(document), intent(changes=False)))


def server_info(path: str) -> str:
    """The body of `/version`, `/livez`, `/readyz`, `/healthz` or a path below one."""
    return call(host.server_info, path)


def publish_connection(
    kubeconfig: File | Value, *, via: Node | None = None, server: str | None = None
) -> None:
    """Says how later stages reach the cluster. The kubeconfig must hold its credentials inline.

    The host remembers where a file is, so later runs find the cluster too; a value holds for this run only.
    `via` dials the server from that node, and `server` takes the place of the kubeconfig's URL.
    """
    if isinstance(kubeconfig, File):
        connection = call(host.Connection.from_file, kubeconfig._open())
    else:
        connection = call(host.Connection.from_value, _to_host(kubeconfig))
    if via is not None:
        call(connection.via, via.name)
    if server is not None:
        call(connection.server, server)
    call(connection.publish)


def _parse(text: str) -> Object:
    document: Object = _loads(text)
    return document
