"""Commands on nodes, in pods and on the operator's machine."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from wit_world.imports import exec as host
from wit_world.imports import process as programs
from wit_world.imports import types

from ._errors import Exited, Withheld
from ._host import Duration, call, intent, milliseconds, names, refuse_unknown, results
from .secrets import Secret, Value, _from_host, _plain, _secret, _to_host

if TYPE_CHECKING:
    from .inventory import Node

TAIL_BYTES = 16 * 1024


class CommandOptions(TypedDict, total=False):
    check: bool
    """A status other than 0 raises `Exited` [True]."""
    capture: Literal["all", "tail", "secret"]
    """Of stdout, keeps all, the last 16 KiB, or all as a secret [all]."""
    sudo: bool
    env: Mapping[str, Value]
    stdin: Value
    cwd: str
    timeout: Duration
    """Ends its whole process tree after this long. The stage's timeout always holds."""
    show_output: bool
    """Shows the output to the operator as it comes."""
    scratch_files: Mapping[str, Value]
    """0600 files that live as long as the command, by the variable that has each one's path.
    An argument that is exactly `{{VARIABLE}}` becomes the path too."""
    label: str
    """What plans and the journal call this command."""
    owes: str | Sequence[str]
    """Follow-ups to note on the node before this change starts."""
    settles: str | Sequence[str]
    """Follow-ups to clear as this change succeeds, even if the host is gone by then."""
    ends_connection: bool
    """A reboot or a power-off: losing the connection once it has started counts as success."""
    with_kubeconfig: bool
    """Gives a program of `process` a KUBECONFIG that reaches the cluster."""
    with_ssh_options: "Mapping[str, Node]"
    """Gives a program of `process` variables with the options by which `ssh` reaches these nodes."""


class Output:
    """The end of a command; true if its status is 0. If a plan withheld it, reading raises `Withheld`."""

    def __init__(self, command: "Command", raw: host.Output) -> None:
        self._command, self._raw = command, raw

    def __bool__(self) -> bool:
        # These statuses stand for a signal, so the command has given no answer.
        if 128 < self.status <= 192:
            self.check()
        return self.status == 0

    @property
    def withheld(self) -> bool:
        return self._raw.withheld

    @property
    def status(self) -> int:
        """The exit status, or 128 plus the signal that ended it."""
        return self._known().status

    @property
    def stdout(self) -> bytes:
        return _plain(_from_host(self._known().stdout), f"the output of `{self._command}`")

    @property
    def text(self) -> str:
        """Stdout, without the white space at its end."""
        return self.stdout.decode(errors="replace").rstrip()

    @property
    def stderr(self) -> str:
        """Its last 16 KiB, without the white space at its end."""
        return self._known().stderr.decode(errors="replace").rstrip()

    @property
    def secret(self) -> Secret:
        """Stdout, after `capture="secret"`."""
        return _secret(_from_host(self.check()._known().stdout), f"the output of `{self._command}`")

    def json(self) -> Any:
        """Stdout, parsed. A status other than 0 raises `Exited`."""
        return json.loads(self.check().stdout)

    def check(self) -> "Output":
        """Raises `Exited` for a status other than 0. A withheld change passes."""
        command, status, stdout = self._command, self._raw.status, _from_host(self._raw.stdout)
        if status == 0:
            return self
        printed = (b"" if isinstance(stdout, Secret) else stdout) + self._raw.stderr
        if len(printed) > TAIL_BYTES:
            # Half a line could hold half a secret, which redaction would not know.
            printed = printed[-TAIL_BYTES:].partition(b"\n")[2]
        details = {"command": str(command), "status": status, "output": printed.decode(errors="replace")}
        raise Exited(f"`{command}` exited with status {status}", details=details)

    def _known(self) -> host.Output:
        if self.withheld:
            raise Withheld(f"the result of `{self._command}` is known after apply")
        return self._raw


class Command:
    """A command that has not run yet. It can be run more than once."""

    def __init__(self, place: "Place", argv: Sequence[str], changes: bool, options: CommandOptions) -> None:
        if isinstance(argv, (str, bytes)):
            raise TypeError("argv is a list of words; for a script, use `observe_sh` or `change_sh`")
        refuse_unknown(options, CommandOptions.__optional_keys__)
        self._place, self._argv, self._changes, self._options = place, list(argv), changes, options

    def __str__(self) -> str:
        return self._options.get("label") or shlex.join(self._argv)

    def run(self) -> Output:
        command = self._open()
        return Output(self, call(command.run))

    def start(self) -> "Job":
        """Starts it and returns. A stage doesn't end until its jobs have."""
        command = self._open()
        return Job(self, call(command.start))

    def _open(self) -> host.Command:
        command, options = self._place._open(self._argv, intent(self._changes)), self._options
        capture = options.get("capture", "all")
        if capture not in ("all", "tail", "secret"):
            raise ValueError(f"`capture` is all, tail or secret, not {capture!r}")
        for is_set, switch in (
            (options.get("check", True), command.check),
            (capture == "all", command.capture),
            (capture == "secret", command.capture_secret),
            (options.get("sudo"), command.sudo),
            (options.get("show_output"), command.show_output),
            (options.get("ends_connection"), command.ends_connection),
        ):
            if is_set:
                switch()
        for name, value in options.get("env", {}).items():
            call(command.env, name, _to_host(value))
        for name, value in options.get("scratch_files", {}).items():
            call(command.scratch_file, name, _to_host(value))
        for follow_up in names(options.get("owes", ())):
            call(command.owes, follow_up)
        for follow_up in names(options.get("settles", ())):
            call(command.settles, follow_up)
        for name, node in options.get("with_ssh_options", {}).items():
            call(programs.with_ssh_options, command, node.name, name)
        if "stdin" in options:
            call(command.stdin, _to_host(options["stdin"]))
        if "cwd" in options:
            call(command.cwd, options["cwd"])
        if "timeout" in options:
            call(command.timeout, milliseconds(options["timeout"]))
        if "label" in options:
            call(command.label, options["label"])
        if options.get("with_kubeconfig"):
            call(programs.with_kubeconfig, command)
        return command


class Job:
    """A command that has been started. Its failure is lost unless it is waited for."""

    def __init__(self, command: Command, job: host.Job) -> None:
        self._command, self._job = command, job

    def wait(self) -> Output:
        return Output(self._command, call(self._job.wait))


class Place:
    """Where commands run: a node, a pod or the operator's machine. No shell stands before `argv`."""

    def observe(self, argv: Sequence[str], **options: Unpack[CommandOptions]) -> Output:
        """Runs a command that only looks, in a plan too."""
        return Command(self, argv, False, options).run()

    def change(self, argv: Sequence[str], **options: Unpack[CommandOptions]) -> Output:
        """Runs a command that changes something. A plan withholds it and carries on."""
        return Command(self, argv, True, options).run()

    def observe_sh(self, script: str, *arguments: str, **options: Unpack[CommandOptions]) -> Output:
        """Runs a POSIX shell script that only looks. Pass data as `$1` and so on, or by `env`."""
        return self.observe(["sh", "-c", script, "sh", *arguments], **options)

    def change_sh(self, script: str, *arguments: str, **options: Unpack[CommandOptions]) -> Output:
        """Runs a POSIX shell script that changes something. Pass data as `$1` and so on, or by `env`."""
        return self.change(["sh", "-c", script, "sh", *arguments], **options)

    def command(self, argv: Sequence[str], *, changes: bool, **options: Unpack[CommandOptions]) -> Command:
        """A command for later: for `start`, `run_all`, or a copy's `through`."""
        return Command(self, argv, changes, options)

    def _open(self, argv: list[str], intent: types.Intent) -> host.Command:
        raise NotImplementedError


class Process(Place):
    def _open(self, argv: list[str], intent: types.Intent) -> host.Command:
        return call(programs.program, argv, intent)


process = Process()
"""Listed programs on the operator's machine. They start in the environment file's folder."""


def run_all(commands: Iterable[Command]) -> list[Output]:
    """Runs commands side by side, in one round trip. All are tried, and the first error is raised."""
    listed = list(commands)
    raws = results(call(host.run_all, [command._open() for command in listed]))
    return [Output(command, raw) for command, raw in zip(listed, raws, strict=True)]
