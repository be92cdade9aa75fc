"""Declaring a workflow, and answering the host's three calls."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, get_type_hints

from . import run
from ._errors import Invalid
from ._host import Duration, milliseconds, names, refuse_unknown
from ._offers import Offer
from ._settings import Shape, shape_of
from .inventory import Node, _node
from .operations import Call
from .secrets import _loads

FORMAT = 1

S = TypeVar("S")
Each = TypeVar("Each", bound=Callable[[Node, Any], None])
Once = TypeVar("Once", bound=Callable[[Any], None])
Offered = TypeVar("Offered", bound=Callable[[Call, Any], Any])

Permission = Literal[
    "exec", "sudo", "commands", "paths", "kubectl", "cluster_kinds", "http", "process", "read", "write", "reveal"
]  # fmt: skip


def setting(pointer: str) -> dict[str, str]:
    """As a permission's entry, whatever the operator wrote at this JSON pointer. A `*` step is any key."""
    return {"setting": pointer}


class StageOptions(TypedDict, total=False):
    summary: str
    """One line for `stages` and `inspect` [the first of the function's docstring]."""
    nodes: str | Sequence[str]
    """Names or groups [all]."""
    nodes_from: str
    """A key of `state.this_run` with a list of names: only those of `nodes` run, in that order."""
    settings_at: str
    """A JSON pointer: the function gets only that part of the settings, as the type that it declares."""
    group: str
    """A name by which an environment can replace or skip several stages. They stand next to each other."""
    rolling: int
    """A batch of at most this many nodes passes through the whole group before the next starts."""
    concurrency: int
    timeout: Duration
    """For each attempt on each node."""
    retries: int
    retry_delay: Duration
    disruptive: bool
    """It takes its node out of service, so the environment's disruption limits hold."""
    destructive: bool
    """It destroys data, so the operator must consent."""
    keep_going: bool
    """A failure leaves only that node behind."""


class Stage:
    """One step of an action. It runs in a fresh instance, and may run again after any interruption."""

    def __init__(self, name: str, function: Callable[..., None], options: StageOptions) -> None:
        refuse_unknown(options, StageOptions.__optional_keys__)
        if "rolling" in options and "group" not in options:
            raise TypeError(f"the stage `{name}` is rolling but has no group")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise TypeError(f"the stage `{name}` is async or a generator, so calling it would do nothing")
        self.name, self._function, self._options = name, function, options
        self._part: Shape | None = None
        if "settings_at" in options:
            last = list(inspect.signature(function).parameters)[-1]
            self._part = shape_of(get_type_hints(function, include_extras=True).get(last, Any))

    @classmethod
    def each(
        cls, name: str, function: Callable[[Node, Any], None], **options: Unpack[StageOptions]
    ) -> "Stage":
        """Calls `function(node, settings)` for each node."""
        options.setdefault("nodes", "all")
        return cls(name, function, options)

    @classmethod
    def once(cls, name: str, function: Callable[[Any], None], **options: Unpack[StageOptions]) -> "Stage":
        """Calls `function(settings)` once."""
        if "nodes" in options:
            raise TypeError(f"the stage `{name}` runs once, so it has no `nodes`; use `each`")
        return cls(name, function, options)

    def _describe(self) -> dict[str, Any]:
        document: dict[str, Any] = {"name": self.name, **self._options}
        document.pop("rolling", None)
        if inspect.isroutine(self._function) and self._function.__doc__:
            document.setdefault("summary", self._function.__doc__.strip().partition("\n")[0])
        if "nodes" in document:
            document["nodes"] = names(document["nodes"])
        for key in document.keys() & {"timeout", "retry_delay"}:
            document[key] = f"{milliseconds(document[key])}ms"
        return document


class Action(Generic[S]):
    """Something that an operator can run. Its stages run in the order in which they are added."""

    def __init__(self, name: str, summary: str, needs_nodes: bool) -> None:
        self._description = {"name": name, "summary": summary, "needs_nodes": needs_nodes}
        self._parts: list[Stage | Callable[[S], Iterable[Stage]]] = []

    def add(self, *stages: Stage) -> None:
        self._parts.extend(stages)

    def each(self, name: str, **options: Unpack[StageOptions]) -> Callable[[Each], Each]:
        """Makes `function(node, settings)` a stage that runs for each node."""
        _require_name(name)

        def add(function: Each) -> Each:
            self.add(Stage.each(name, function, **options))
            return function

        return add

    def once(self, name: str, **options: Unpack[StageOptions]) -> Callable[[Once], Once]:
        """Makes `function(settings)` a stage that runs once."""
        _require_name(name)

        def add(function: Once) -> Once:
            self.add(Stage.once(name, function, **options))
            return function

        return add

    def stages_from(self, function: Callable[[S], Iterable[Stage]]) -> Callable[[S], Iterable[Stage]]:
        """Adds stages that depend on the settings or the inventory.

        Each instance calls `function` again to find its stage, with its node's overrides merged in, so an
        override must not take a stage away, and these stages can't have `settings_at`.
        """
        self._parts.append(function)
        return function

    def _list(self, settings: S) -> list[Stage]:
        stages = []
        for part in self._parts:
            for stage in [part] if isinstance(part, Stage) else part(settings):
                if stage is not part and stage._part is not None:
                    raise Invalid(f"the stage `{stage.name}` is computed, so it can't have `settings_at`")
                stages.append(stage)
        return stages


class Workflow(Generic[S]):
    """A module's name, settings, permissions, actions and operations.

    `settings` is a dataclass, or `NoSettings`. `example` is settings as an operator would write them, with
    which `garboard inspect` lists the stages.
    """

    def __init__(
        self,
        name: str,
        version: str,
        settings: type[S],
        *,
        summary: str = "",
        permissions: Mapping[Permission, Sequence[str | dict[str, str]]] | None = None,
        example: Mapping[str, Any] | None = None,
    ) -> None:
        if not is_dataclass(settings):
            raise TypeError(f"the settings, {settings!r}, must be a @dataclass or NoSettings")
        self._name, self._settings = name, shape_of(settings)
        wanted = {key: [it] if isinstance(it, str) else list(it) for key, it in (permissions or {}).items()}
        schema = self._settings.schema | ({} if example is None else {"examples": [dict(example)]})
        self._description: dict[str, Any] = {"name": name, "version": version, "summary": summary}
        self._description |= {"format": FORMAT, "settings": schema, "permissions": wanted}
        self._actions: dict[str, Action[S]] = {}
        self._offers: dict[str, Offer] = {}
        self._checks: list[Callable[[S], None]] = []

    def action(self, name: str, summary: str = "", *, needs_nodes: bool = False) -> Action[S]:
        """Adds an action. One named `*` stands for all others; `needs_nodes` refuses it without `--nodes`."""
        if name in self._actions:
            raise TypeError(f"{self._name} has an action `{name}` already")
        self._actions[name] = Action(name, summary, needs_nodes)
        return self._actions[name]

    def check(self, function: Callable[[S], None]) -> Callable[[S], None]:
        """Has `function(settings)` run before anything connects. See `Invalid.in_settings`."""
        self._checks.append(function)
        return function

    def operation(
        self, name: str, summary: str = "", *, needs_node: bool = True
    ) -> Callable[[Offered], Offered]:
        """Offers `function(call, arguments)` to steps and to other modules.

        It declares a dataclass for its arguments, and one with `changed` for its result, such as `Changed`.
        """
        if not isinstance(name, str) or name in self._offers:
            raise TypeError('an operation needs a name of its own, as in @workflow.operation("site")')

        def add(function: Offered) -> Offered:
            self._offers[name] = Offer(name, function, summary, needs_node)
            return function

        return add

    def _describe(self) -> str:
        lists = {"actions": [it._description for it in self._actions.values()]}
        if self._offers:
            lists["operations"] = [it.description for it in self._offers.values()]
        return json.dumps(self._description | lists)

    def _action(self) -> Action[S]:
        action = self._actions.get(run.action()) or self._actions.get("*")
        if action is None:
            raise Invalid(f"{self._name} has no action `{run.action()}`")
        return action

    def _whole_settings(self) -> S:
        settings: S = self._settings.load(run._request.get("settings") or {}, "")
        return settings

    def _answer_stages(self, text: str) -> str:
        _begin(text)
        action, settings = self._action(), self._whole_settings()
        for check in self._checks:
            check(settings)
        stages = action._list(settings)
        batches = {it._options["group"]: it._options["rolling"] for it in stages if "rolling" in it._options}
        rolling = [{"group": group, "batch": batch} for group, batch in batches.items()]
        return json.dumps({"format": FORMAT, "stages": [it._describe() for it in stages], "rolling": rolling})

    def _answer_run(self, text: str) -> None:
        _begin(text)
        if (operation := run._request.get("operation")) is None:
            self._run_stage()
        elif operation in self._offers:
            self._offers[operation].answer(run._request["input"], bool(run._request.get("check_only")))
        else:
            raise Invalid(f"{self._name} has no operation `{operation}`")

    def _run_stage(self) -> None:
        action, name = self._action(), run.stage()
        stage = next((it for it in action._parts if isinstance(it, Stage) and it.name == name), None)
        stage = stage or next((it for it in action._list(self._whole_settings()) if it.name == name), None)
        if stage is None:
            raise Invalid(f"these settings have no stage `{name}`; an override can't add or remove a stage")
        if stage._part is None:
            settings = self._whole_settings()
        else:
            # A part that the operator left out comes as null.
            written = run._request.get("settings")
            written = {} if written is None and not stage._part.fits(None) else written
            settings = stage._part.load(written, stage._options["settings_at"])
        if "nodes" in stage._options:
            stage._function(_node(run._request["node"]), settings)
        else:
            stage._function(settings)


def _begin(text: str) -> None:
    run._request = _loads(text)
    if (spoken := run._request.get("format")) != FORMAT:
        raise Invalid(f"the host speaks format {spoken} and this module {FORMAT}; rebuild it")


def _require_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError('a stage needs a name, as in @apply.each("install")')
