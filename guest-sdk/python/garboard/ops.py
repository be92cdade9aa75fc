"""The operations of builtin:steps. Made by `garboard inspect --wrappers`: do not edit."""

# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from garboard.inventory import Node
from garboard.operations import Call, CallOptions, Field, Result
from garboard.secrets import Secret

__all__ = [
    "ApplyResult", "AuthorizedKeyResult", "BlockResult", "DownloadResult", "DrainResult", "FileResult",
    "FolderResult", "HelmResult", "KustomizeResult", "LineResult", "LinkResult", "ObjectsResult",
    "PackagesResult", "ProbeResult", "ReadResult", "RebootResult", "RepositoryResult", "RunResult",
    "ServiceResult", "SysctlResult", "UnpackResult", "UserGroupResult", "UserResult", "WaitResult", "apply",
    "authorized_key", "block", "download", "drain", "file", "folder", "helm", "kustomize", "line", "link",
    "objects", "packages", "probe", "read", "reboot", "repository", "run", "service", "sysctl", "unpack",
    "user", "user_group", "wait",
]


class FileResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def file(
    _on: Node | Call,
    /,
    *,
    path: str,
    absent: bool | None = None,
    content: str | Secret | None = None,
    group: str | None = None,
    hide_diff: bool | None = None,
    mode: str | None = None,
    owner: str | None = None,
    show_diff: bool | None = None,
    source: str | None = None,
    template: str | None = None,
    validate: str | None = None,
    **_options: Unpack[CallOptions],
) -> FileResult:
    """Sets a file's content, mode and owner.

    path: A relative path starts in the login user's home.
    absent: Removes the file.
    content: Text, or a secret.
    group: A group's name [as it is].
    hide_diff: Makes the file private, whatever its mode. It outranks `show_diff`.
    mode: In quotes, such as '0644' [as it is, or 0644; closed to others for a secret or a private
        source]. Written like '0644'.
    owner: A user's name [as it is].
    show_diff: Shows the content in plans, and keeps it in recordings, although the file is private.
    source: A local file to upload.
    template: A local Jinja template to render.
    validate: Shell that must accept new content before it is written. `%s` is a file that holds it.
    """
    return FileResult(Call(_on, **_options).run("builtin:steps/file", {
        "path": path,
        "absent": absent,
        "content": content,
        "group": group,
        "hide_diff": hide_diff,
        "mode": mode,
        "owner": owner,
        "show_diff": show_diff,
        "source": source,
        "template": template,
        "validate": validate,
    }))


class FolderResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def folder(
    _on: Node | Call,
    /,
    *,
    path: str,
    absent: bool | None = None,
    file_mode: str | None = None,
    group: str | None = None,
    mode: str | None = None,
    owner: str | None = None,
    prune: bool | None = None,
    recursive: bool | None = None,
    source: str | None = None,
    **_options: Unpack[CallOptions],
) -> FolderResult:
    """Makes a folder, or copies a local one.

    path: A relative path starts in the login user's home. Missing folders above it are made.
    absent: Removes the folder, which must be empty unless `recursive`.
    file_mode: Of the copied files [as it is, or 0644; executable if its source is; closed to others for a
        private source]. Written like '0644'.
    group: A group's name, likewise [as it is].
    mode: Of the folder, and of those copied into it. In quotes, such as '0755' [as it is, or 0755].
        Written like '0644'.
    owner: A user's name, for the folder and all that is copied [as it is].
    prune: Removes what `source` doesn't have.
    recursive: Lets `absent` remove the folder's content too.
    source: A local folder, whose content is copied into it.
    """
    return FolderResult(Call(_on, **_options).run("builtin:steps/folder", {
        "path": path,
        "absent": absent,
        "file_mode": file_mode,
        "group": group,
        "mode": mode,
        "owner": owner,
        "prune": prune,
        "recursive": recursive,
        "source": source,
    }))


class LinkResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def link(
    _on: Node | Call,
    /,
    *,
    path: str,
    absent: bool | None = None,
    force: bool | None = None,
    target: str | None = None,
    **_options: Unpack[CallOptions],
) -> LinkResult:
    """Makes a symlink.

    path: The symlink. A relative path starts in the login user's home.
    absent: Removes the symlink.
    force: Replaces a regular file that stands at the path.
    target: What it points to, which need not exist. A relative target starts in the symlink's folder.
    """
    return LinkResult(Call(_on, **_options).run("builtin:steps/link", {
        "path": path,
        "absent": absent,
        "force": force,
        "target": target,
    }))


class LineResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def line(
    _on: Node | Call,
    /,
    *,
    path: str,
    absent: bool | None = None,
    after: str | None = None,
    before: str | None = None,
    create: bool | None = None,
    group: str | None = None,
    hide_diff: bool | None = None,
    match: str | None = None,
    mode: str | None = None,
    owner: str | None = None,
    show_diff: bool | None = None,
    text: str | Secret | None = None,
    validate: str | None = None,
    **_options: Unpack[CallOptions],
) -> LineResult:
    """Sets or removes one line of a file.

    path: A relative path starts in the login user's home.
    absent: Removes every line that matches, or without `match` that is `text`.
    after: A regular expression. A new line goes after the last one that matches [the end].
    before: A regular expression. A new line goes before the last one that matches; `BOF` is the file's
        start.
    create: Makes the file if it is missing.
    group: A group's name [as it is].
    hide_diff: Makes the file private, whatever its mode. It outranks `show_diff`.
    match: A regular expression. `text` replaces the last line that matches, or each one if `text` itself
        doesn't.
    mode: In quotes, such as '0644' [as it is, or 0644]. Written like '0644'.
    owner: A user's name [as it is].
    show_diff: Shows the edit in plans, although the file is private.
    text: The whole line, without its ending.
    validate: Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    """
    return LineResult(Call(_on, **_options).run("builtin:steps/line", {
        "path": path,
        "absent": absent,
        "after": after,
        "before": before,
        "create": create,
        "group": group,
        "hide_diff": hide_diff,
        "match": match,
        "mode": mode,
        "owner": owner,
        "show_diff": show_diff,
        "text": text,
        "validate": validate,
    }))


class BlockResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def block(
    _on: Node | Call,
    /,
    *,
    path: str,
    absent: bool | None = None,
    after: str | None = None,
    before: str | None = None,
    create: bool | None = None,
    group: str | None = None,
    hide_diff: bool | None = None,
    marker: str | None = None,
    mode: str | None = None,
    owner: str | None = None,
    show_diff: bool | None = None,
    text: str | Secret | None = None,
    validate: str | None = None,
    **_options: Unpack[CallOptions],
) -> BlockResult:
    """Keeps lines between two markers in a file.

    path: A relative path starts in the login user's home.
    absent: Removes the block and its markers.
    after: A regular expression. A new block goes after the last line that matches [the end].
    before: A regular expression. A new block goes before the last line that matches; `BOF` is the file's
        start.
    create: Makes the file if it is missing.
    group: A group's name [as it is].
    hide_diff: Makes the file private, whatever its mode. It outranks `show_diff`.
    marker: The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK].
    mode: In quotes, such as '0644' [as it is, or 0644]. Written like '0644'.
    owner: A user's name [as it is].
    show_diff: Shows the edit in plans, although the file is private.
    text: The lines between the markers.
    validate: Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    """
    return BlockResult(Call(_on, **_options).run("builtin:steps/block", {
        "path": path,
        "absent": absent,
        "after": after,
        "before": before,
        "create": create,
        "group": group,
        "hide_diff": hide_diff,
        "marker": marker,
        "mode": mode,
        "owner": owner,
        "show_diff": show_diff,
        "text": text,
        "validate": validate,
    }))


class DownloadResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def download(
    _on: Node | Call,
    /,
    *,
    url: str | Secret,
    sha256: str,
    path: str,
    group: str | None = None,
    mode: str | None = None,
    owner: str | None = None,
    **_options: Unpack[CallOptions],
) -> DownloadResult:
    """Fetches a file with a known digest.

    url: An http or https URL, which may be a secret.
    sha256: The content's SHA-256, in hex.
    path: The file. A relative path starts in the login user's home.
    group: A group's name [as it is].
    mode: In quotes, such as '0755' [as it is, or 0644]. Written like '0644'.
    owner: A user's name [as it is].
    """
    return DownloadResult(Call(_on, **_options).run("builtin:steps/download", {
        "url": url,
        "sha256": sha256,
        "path": path,
        "group": group,
        "mode": mode,
        "owner": owner,
    }))


class UnpackResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def unpack(
    _on: Node | Call,
    /,
    *,
    path: str,
    group: str | None = None,
    owner: str | None = None,
    sha256: str | None = None,
    source: str | None = None,
    strip_components: int | None = None,
    url: str | Secret | None = None,
    **_options: Unpack[CallOptions],
) -> UnpackResult:
    """Unpacks a tar or zip archive.

    path: The folder. A relative path starts in the login user's home.
    group: A group's name, likewise [that user's].
    owner: A user's name, for all that is unpacked [the user who unpacks].
    sha256: The archive's SHA-256, in hex. A `url` needs it.
    source: A local archive to upload.
    strip_components: How many leading folders to drop from each name [0]. The default is 0.
    url: An http or https URL for the node to fetch, which may be a secret.
    """
    return UnpackResult(Call(_on, **_options).run("builtin:steps/unpack", {
        "path": path,
        "group": group,
        "owner": owner,
        "sha256": sha256,
        "source": source,
        "strip_components": strip_components,
        "url": url,
    }))


class PackagesResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def packages(
    _on: Node | Call,
    /,
    *,
    names: str | Sequence[str],
    absent: bool | None = None,
    allow_downgrade: bool | None = None,
    hold: bool | None = None,
    install_recommends: bool | None = None,
    manager: Literal["apt", "dnf"] | None = None,
    purge: bool | None = None,
    remove_dependents: bool | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> PackagesResult:
    """Installs, holds or removes packages, by apt or dnf.

    names: Each is `NAME` or `NAME=VERSION`, and a version may end with `*`.
    absent: Removes them.
    allow_downgrade: Lets a version be older than the installed one.
    hold: Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is].
    install_recommends: Also installs what they recommend [as the node's package manager is set].
    manager: The package manager [that of the node's distribution].
    purge: With `absent` and apt, removes their configuration files too.
    remove_dependents: With `absent`, also removes the packages that need them, which is otherwise
        refused.
    timeout: For each command of the package manager [30m]. Written like '5m'.
    """
    return PackagesResult(Call(_on, **_options).run("builtin:steps/packages", {
        "names": names,
        "absent": absent,
        "allow_downgrade": allow_downgrade,
        "hold": hold,
        "install_recommends": install_recommends,
        "manager": manager,
        "purge": purge,
        "remove_dependents": remove_dependents,
        "timeout": timeout,
    }))


class RepositoryResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def repository(
    _on: Node | Call,
    /,
    *,
    name: str,
    absent: bool | None = None,
    components: str | Sequence[str] | None = None,
    key_file: str | None = None,
    key_url: str | None = None,
    manager: Literal["apt", "dnf"] | None = None,
    suite: str | None = None,
    url: str | None = None,
    **_options: Unpack[CallOptions],
) -> RepositoryResult:
    """Adds or removes a signed repository of apt or dnf.

    name: Its files on the node are named `garboard-NAME`.
    absent: Removes it and its key. Its packages stay.
    components: For apt [`main`, and none for a flat repository].
    key_file: Its OpenPGP public key, on the operator's machine.
    key_url: Or where the node fetches the key from, by HTTPS. For apt, it needs curl.
    manager: The package manager [that of the node's distribution].
    suite: For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`].
    url: Where it is. dnf fills in `$releasever` and `$basearch`.
    """
    return RepositoryResult(Call(_on, **_options).run("builtin:steps/repository", {
        "name": name,
        "absent": absent,
        "components": components,
        "key_file": key_file,
        "key_url": key_url,
        "manager": manager,
        "suite": suite,
        "url": url,
    }))


class ServiceResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def service(
    _on: Node | Call,
    /,
    *,
    name: str,
    enabled: bool | None = None,
    masked: bool | None = None,
    state: Literal["running", "stopped", "restarted", "reloaded"] | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> ServiceResult:
    """Starts, stops, enables or masks a systemd unit.

    name: The unit, such as `nginx` or `backup.timer`.
    enabled: Whether it starts at boot [as it is].
    masked: Whether nothing can start it [as it is].
    state: `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is].
    timeout: How long it may take to start or stop [5m]. Written like '5m'.
    """
    return ServiceResult(Call(_on, **_options).run("builtin:steps/service", {
        "name": name,
        "enabled": enabled,
        "masked": masked,
        "state": state,
        "timeout": timeout,
    }))


class UserResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""
    group = Field[int | None]("group")
    """The number of its primary group."""
    home = Field[str | None]("home")
    """Its home folder."""
    shell = Field[str | None]("shell")
    """Its login shell."""
    uid = Field[int | None]("uid")
    """Its number."""


def user(
    _on: Node | Call,
    /,
    *,
    name: str,
    absent: bool | None = None,
    allow_lockout: bool | None = None,
    comment: str | None = None,
    create_home: bool | None = None,
    exact_groups: bool | None = None,
    group: str | None = None,
    groups: str | Sequence[str] | None = None,
    home: str | None = None,
    move_home: bool | None = None,
    password: str | Secret | None = None,
    password_lock: bool | None = None,
    remove_home: bool | None = None,
    shell: str | None = None,
    system: bool | None = None,
    uid: int | None = None,
    **_options: Unpack[CallOptions],
) -> UserResult:
    """Makes, changes or removes a user.

    name: The login name.
    absent: Removes the user. Its files stay.
    allow_lockout: Allows a change that could keep Garboard from logging in or becoming root.
    comment: Its full name, or what it is for.
    create_home: Makes the home folder if it is missing [true for a new user, and with `home`].
    exact_groups: Takes it out of the groups that `groups` doesn't name.
    group: Its primary group, which must exist [a new one of its own name; the system's default if that
        name is taken].
    groups: Further groups, which must exist. It stays in any others.
    home: Its home folder [the system's choice].
    move_home: Moves the old home's content when `home` changes.
    password: The hash of its password, as a secret; or `!` or `*` for none.
    password_lock: Locks or unlocks the password [as it is].
    remove_home: With `absent`, deletes its home folder and mail too.
    shell: Its login shell [the system's choice].
    system: Gives a new user a number from the system's range.
    uid: Its number [a free one].
    """
    return UserResult(Call(_on, **_options).run("builtin:steps/user", {
        "name": name,
        "absent": absent,
        "allow_lockout": allow_lockout,
        "comment": comment,
        "create_home": create_home,
        "exact_groups": exact_groups,
        "group": group,
        "groups": groups,
        "home": home,
        "move_home": move_home,
        "password": password,
        "password_lock": password_lock,
        "remove_home": remove_home,
        "shell": shell,
        "system": system,
        "uid": uid,
    }))


class UserGroupResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""
    gid = Field[int | None]("gid")
    """Its number, or null if it is absent. A plan doesn't know one that the node will choose."""


def user_group(
    _on: Node | Call,
    /,
    *,
    name: str,
    absent: bool | None = None,
    allow_lockout: bool | None = None,
    gid: int | None = None,
    system: bool | None = None,
    **_options: Unpack[CallOptions],
) -> UserGroupResult:
    """Makes or removes a group of users.

    name: The group's name.
    absent: Removes the group.
    allow_lockout: Allows removing a group of the user that Garboard logs in as.
    gid: Its number [a free one].
    system: Gives a new group a number from the system's range.
    """
    return UserGroupResult(Call(_on, **_options).run("builtin:steps/user_group", {
        "name": name,
        "absent": absent,
        "allow_lockout": allow_lockout,
        "gid": gid,
        "system": system,
    }))


class AuthorizedKeyResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def authorized_key(
    _on: Node | Call,
    /,
    *,
    user: str,
    absent: bool | None = None,
    allow_lockout: bool | None = None,
    exclusive: bool | None = None,
    key: str | Sequence[str] | None = None,
    key_file: str | None = None,
    key_options: str | None = None,
    **_options: Unpack[CallOptions],
) -> AuthorizedKeyResult:
    """Lets SSH keys log in as a user.

    user: Whose ~/.ssh/authorized_keys it is.
    absent: Removes these keys.
    allow_lockout: Allows removing or restricting keys of the user that Garboard logs in as.
    exclusive: Removes all other keys.
    key: Public keys, each as a line of that file.
    key_file: A file of such lines, on the operator's machine.
    key_options: Options for each key in place of its own, such as `from='10.0.0.0/8',no-pty`.
    """
    return AuthorizedKeyResult(Call(_on, **_options).run("builtin:steps/authorized_key", {
        "user": user,
        "absent": absent,
        "allow_lockout": allow_lockout,
        "exclusive": exclusive,
        "key": key,
        "key_file": key_file,
        "key_options": key_options,
    }))


class SysctlResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def sysctl(
    _on: Node | Call,
    /,
    *,
    values: Mapping[str, str | Secret],
    absent: bool | None = None,
    path: str | None = None,
    **_options: Unpack[CallOptions],
) -> SysctlResult:
    """Sets the kernel's settings, now and after a reboot.

    values: Such as `vm.swappiness: 10`.
    absent: Takes these keys out of the file. The kernel keeps its values until a reboot.
    path: The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf].
    """
    return SysctlResult(Call(_on, **_options).run("builtin:steps/sysctl", {
        "values": values,
        "absent": absent,
        "path": path,
    }))


class RebootResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def reboot(
    _on: Node | Call,
    /,
    *,
    if_needed: bool | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> RebootResult:
    """Reboots the node, and waits until it is back.

    if_needed: Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`.
    timeout: How long it may take to come back [10m]. Written like '5m'.
    """
    return RebootResult(Call(_on, **_options).run("builtin:steps/reboot", {
        "if_needed": if_needed,
        "timeout": timeout,
    }))


class RunResult(Result):
    changed = Field[bool]("changed")
    """True for `run`, and false for `read`."""
    status = Field[int]("status")
    """The exit status."""
    rc = Field[int]("rc")
    """The exit status, by Ansible's name."""
    stdout = Field[str | Secret]("stdout")
    """Without its last newline."""
    stdout_lines = Field[Sequence[str]]("stdout_lines")
    """Empty for a secret."""
    stderr = Field[str]("stderr")
    """Its last 16 KiB."""


def run(
    _on: Node | Call,
    /,
    *,
    script: str,
    capture: bool | None = None,
    env: Mapping[str, str | Secret] | None = None,
    secret_output: bool | None = None,
    show_output: bool | None = None,
    status: int | Sequence[int] | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> RunResult:
    """Runs shell that changes something.

    script: POSIX shell, which stops at its first failing command.
    capture: Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    env: Variables: text or secrets.
    secret_output: Keeps stdout as a secret, without the white space at its ends.
    show_output: Shows all of the output as it comes.
    status: The exit statuses that count as success [0].
    timeout: Ends the command after this long [none]. Written like '5m'.
    """
    return RunResult(Call(_on, **_options).run("builtin:steps/run", {
        "script": script,
        "capture": capture,
        "env": env,
        "secret_output": secret_output,
        "show_output": show_output,
        "status": status,
        "timeout": timeout,
    }))


class ReadResult(Result):
    changed = Field[bool]("changed")
    """True for `run`, and false for `read`."""
    status = Field[int]("status")
    """The exit status."""
    rc = Field[int]("rc")
    """The exit status, by Ansible's name."""
    stdout = Field[str | Secret]("stdout")
    """Without its last newline."""
    stdout_lines = Field[Sequence[str]]("stdout_lines")
    """Empty for a secret."""
    stderr = Field[str]("stderr")
    """Its last 16 KiB."""


def read(
    _on: Node | Call,
    /,
    *,
    script: str,
    capture: bool | None = None,
    env: Mapping[str, str | Secret] | None = None,
    secret_output: bool | None = None,
    show_output: bool | None = None,
    status: int | Sequence[int] | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> ReadResult:
    """Runs shell that only looks, also in a plan.

    script: POSIX shell, which stops at its first failing command.
    capture: Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    env: Variables: text or secrets.
    secret_output: Keeps stdout as a secret, without the white space at its ends.
    show_output: Shows all of the output as it comes.
    status: The exit statuses that count as success [0].
    timeout: Ends the command after this long [none]. Written like '5m'.
    """
    return ReadResult(Call(_on, **_options).run("builtin:steps/read", {
        "script": script,
        "capture": capture,
        "env": env,
        "secret_output": secret_output,
        "show_output": show_output,
        "status": status,
        "timeout": timeout,
    }))


class ApplyResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""
    pruned = Field[Sequence[str]]("pruned")
    """The objects that `prune` deleted, such as `ConfigMap shop/old`."""


def apply(
    _on: Node | Call | None = None,
    /,
    *,
    paths: str | Sequence[str],
    ignore_fields: Sequence[str] | None = None,
    namespace: str | None = None,
    prune: bool | None = None,
    recursive: bool | None = None,
    set: str | None = None,
    **_options: Unpack[CallOptions],
) -> ApplyResult:
    """Applies local manifests.

    paths: Manifests: files, or folders of .yaml, .yml and .json files.
    ignore_fields: Fields that are set when their object is created, then left as the cluster has them:
        `[KIND[/NAME]:]/json/pointer`.
    namespace: For objects that name none [default].
    prune: Deletes the objects that have left the set.
    recursive: Takes the folders below a folder too.
    set: The name under which the workflow remembers these objects [the stage's].
    """
    return ApplyResult(Call(_on, **_options).run("builtin:steps/apply", {
        "paths": paths,
        "ignore_fields": ignore_fields,
        "namespace": namespace,
        "prune": prune,
        "recursive": recursive,
        "set": set,
    }))


class ObjectsResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""
    pruned = Field[Sequence[str]]("pruned")
    """The objects that `prune` deleted, such as `ConfigMap shop/old`."""


def objects(
    _on: Node | Call | None = None,
    /,
    *,
    items: Sequence[Mapping[str, Any]],
    ignore_fields: Sequence[str] | None = None,
    namespace: str | None = None,
    prune: bool | None = None,
    set: str | None = None,
    **_options: Unpack[CallOptions],
) -> ObjectsResult:
    """Applies objects that are written in place.

    items: The objects. A secret may stand wherever a string does.
    ignore_fields: Fields that are set when their object is created, then left as the cluster has them:
        `[KIND[/NAME]:]/json/pointer`.
    namespace: For objects that name none [default].
    prune: Deletes the objects that have left the set. With no `items`, that is all of them.
    set: The name under which the workflow remembers these objects [the stage's].
    """
    return ObjectsResult(Call(_on, **_options).run("builtin:steps/objects", {
        "items": items,
        "ignore_fields": ignore_fields,
        "namespace": namespace,
        "prune": prune,
        "set": set,
    }))


class KustomizeResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""
    pruned = Field[Sequence[str]]("pruned")
    """The objects that `prune` deleted, such as `ConfigMap shop/old`."""


def kustomize(
    _on: Node | Call | None = None,
    /,
    *,
    path: str,
    ignore_fields: Sequence[str] | None = None,
    namespace: str | None = None,
    prune: bool | None = None,
    set: str | None = None,
    **_options: Unpack[CallOptions],
) -> KustomizeResult:
    """Applies what kustomize builds.

    path: The folder that holds the kustomization.
    ignore_fields: Fields that are set when their object is created, then left as the cluster has them:
        `[KIND[/NAME]:]/json/pointer`.
    namespace: For objects that name none [default].
    prune: Deletes the objects that have left the set.
    set: The name under which the workflow remembers these objects [the stage's].
    """
    return KustomizeResult(Call(_on, **_options).run("builtin:steps/kustomize", {
        "path": path,
        "ignore_fields": ignore_fields,
        "namespace": namespace,
        "prune": prune,
        "set": set,
    }))


class HelmResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def helm(
    _on: Node | Call | None = None,
    /,
    *,
    name: str,
    absent: bool | None = None,
    chart: str | None = None,
    namespace: str | None = None,
    repository: str | None = None,
    timeout: str | None = None,
    values: Mapping[str, Any] | None = None,
    values_files: Sequence[str] | None = None,
    version: str | None = None,
    wait: bool | None = None,
    **_options: Unpack[CallOptions],
) -> HelmResult:
    """Installs, upgrades or uninstalls a chart.

    name: The release's name.
    absent: Uninstalls the release, which needs consent.
    chart: A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent`
        needs none.
    namespace: The release's namespace, which is made if it is missing [default].
    repository: The repository's URL.
    timeout: For that wait, and for each hook [5m]. Written like '5m'.
    values: Values, merged over those. A secret may stand wherever a string does.
    values_files: Files of values, merged in order.
    version: The chart's version [the newest, whenever anything else differs].
    wait: Whether a change lasts until the workloads are ready [true].
    """
    return HelmResult(Call(_on, **_options).run("builtin:steps/helm", {
        "name": name,
        "absent": absent,
        "chart": chart,
        "namespace": namespace,
        "repository": repository,
        "timeout": timeout,
        "values": values,
        "values_files": values_files,
        "version": version,
        "wait": wait,
    }))


class WaitResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def wait(
    _on: Node | Call | None = None,
    /,
    *,
    kind: str,
    api_version: str | None = None,
    name: str | None = None,
    namespace: str | None = None,
    selector: str | None = None,
    timeout: str | None = None,
    until: str | None = None,
    **_options: Unpack[CallOptions],
) -> WaitResult:
    """Waits until objects are in some state.

    kind: Such as `Deployment`.
    api_version: Such as `cert-manager.io/v1` [that of the built-in kind].
    name: The object's name [all that match, of which there must be one].
    namespace: Where the objects are [default].
    selector: Labels, such as `app=web,tier!=db`.
    timeout: How long to wait [5m]. Written like '5m'.
    until: `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a
        Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or
        Node; `condition=Established` for a definition; or else `exists`].
    """
    return WaitResult(Call(_on, **_options).run("builtin:steps/wait", {
        "kind": kind,
        "api_version": api_version,
        "name": name,
        "namespace": namespace,
        "selector": selector,
        "timeout": timeout,
        "until": until,
    }))


class DrainResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def drain(
    _on: Node | Call,
    /,
    *,
    delete_emptydir_data: bool | None = None,
    force: bool | None = None,
    state: Literal["drained", "cordoned", "uncordoned"] | None = None,
    timeout: str | None = None,
    **_options: Unpack[CallOptions],
) -> DrainResult:
    """Takes a node's pods off it, or puts it back in service.

    delete_emptydir_data: Evicts pods with `emptyDir` volumes too, which loses what is in them.
    force: Evicts pods that no controller would make again.
    state: What the node should be [drained]. The default is 'drained'.
    timeout: How long disruption budgets and the pods' ends are waited for [10m]. Written like '5m'.
    """
    return DrainResult(Call(_on, **_options).run("builtin:steps/drain", {
        "delete_emptydir_data": delete_emptydir_data,
        "force": force,
        "state": state,
        "timeout": timeout,
    }))


class ProbeResult(Result):
    changed = Field[bool]("changed")
    """Whether anything differed."""


def probe(
    _on: Node | Call | None = None,
    /,
    *,
    url: str,
    insecure: bool | None = None,
    status: int | Sequence[int] | None = None,
    timeout: str | None = None,
    via: str | None = None,
    **_options: Unpack[CallOptions],
) -> ProbeResult:
    """Waits until a URL answers well.

    url: It is asked every second. Redirects are not followed.
    insecure: Accepts any server certificate.
    status: The statuses that pass [200 to 399].
    timeout: How long to wait [1m]. Written like '5m'.
    via: The node to dial from [the call's node, or else the operator's machine].
    """
    return ProbeResult(Call(_on, **_options).run("builtin:steps/probe", {
        "url": url,
        "insecure": insecure,
        "status": status,
        "timeout": timeout,
        "via": via,
    }))
