"""What a workflow remembers. A plan's writes last only as long as the plan."""

import json
from collections.abc import Callable
from typing import Any

from wit_world.imports import state as host

from ._errors import Conflict, NotFound
from ._host import call
from .secrets import Secret, Value, _from_host, _plain, _secret, _to_host

__all__ = ["Store", "durable", "outputs", "outputs_of", "this_run"]


class Store:
    """Keys, each with bytes or a secret. Reads of a missing key give None, except in `this_run`."""

    def __init__(self, opener: Callable[[], host.Store]) -> None:
        self._open = opener

    def optional(self) -> "Store":
        """The same keys, for a stage that can do without one: a missing key gives None."""
        return Store(self._open)

    def get(self, key: str) -> bytes | Secret | None:
        value = call(self._open().get, key)
        return None if value is None else _from_host(value)

    def get_text(self, key: str) -> str | None:
        value = self.get(key)
        return None if value is None else _plain(value, f"the state key `{key}`").decode()

    def get_secret(self, key: str) -> Secret | None:
        value = self.get(key)
        return None if value is None else _secret(value, f"the state key `{key}`")

    def get_json(self, key: str) -> Any:
        text = self.get_text(key)
        return None if text is None else json.loads(text)

    def set(self, key: str, value: Value) -> None:
        call(self._open().set, key, _to_host(value))

    def set_json(self, key: str, value: Any) -> None:
        """A secret can't stand in it: store those by `set`."""
        self.set(key, json.dumps(value))

    def delete(self, key: str) -> None:
        call(self._open().set, key, None)

    def swap(self, key: str, expected: str | bytes | None, value: Value | None) -> bool:
        """Sets or deletes the key only if it holds `expected`, or is absent for None; says whether it did."""
        known = None if expected is None else _plain(_from_host(_to_host(expected)), "the expected value")
        return call(self._open().swap, key, known, None if value is None else _to_host(value))

    def get_or_make(self, key: str, make: Callable[[], Value]) -> bytes | Secret:
        """A key's value, made first if it is absent. Nodes that race all get the same one."""
        if (value := self.optional().get(key)) is None:
            self.swap(key, None, make())
            value = self.optional().get(key)
        if value is None:
            raise Conflict(f"the state key `{key}` was deleted while it was made")
        return value

    def keys(self, prefix: str = "") -> list[str]:
        """Sorted."""
        return call(self._open().keys, prefix)


class _ThisRun(Store):
    def get(self, key: str) -> bytes | Secret:
        if (value := super().get(key)) is None:
            cause = "the one that does may have been left out by --only, --from, --skip, --nodes or `skip`"
            raise NotFound(f"no stage of this run has set `{key}`; {cause}")
        return value


durable = Store(lambda: call(host.Store.durable))
"""This workflow's own keys, kept between runs. A secret needs the environment's `state_key`."""

this_run: Store = _ThisRun(lambda: call(host.Store.this_run))
"""This workflow's own keys, passed between the stages of one run. The operator can leave out the stage that
sets one, so reading a missing key raises `NotFound`."""

outputs = Store(lambda: call(host.Store.outputs, None))
"""What this workflow offers to the others, kept between runs."""


def outputs_of(workflow: str) -> Store:
    """What the workflow with this id offers. It can only be read."""
    return Store(lambda: call(host.Store.outputs, workflow))
