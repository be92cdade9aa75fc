"""What only Python has, for tests/e2e/python_sdk.rs. It shares this module since each takes long to compile."""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import Annotated, Any, Literal

from garboard import Mode, Node, Stage, Value, secrets


class Hue(Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Range:
    low: int
    high: int

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError("the range runs backwards")


@dataclass
class Kinds:
    hue: Hue = Hue.RED
    """The colour of the shed."""
    span: timedelta | None = timedelta(minutes=5)
    mode: Mode = field(default=Mode(0o644))
    text: Value = ""
    port: Annotated[int, {"minimum": 1}] = 22
    from_: str | list[Range] = "here"
    sides: dict[str, Literal["left", "right"]] = field(default_factory=dict)


def kinds(it: Kinds) -> None:
    print(it.hue, it.span, it.mode, repr(it.text), it.port, it.from_, it.sides)


def imports(_: object) -> None:
    import ipaddress
    import tomllib
    from email.message import Message

    print(ipaddress.ip_network("10.0.0.0/30")[1], tomllib.loads("a = 1"), Message().get_content_type())


def absent_import(_: object) -> None:
    import ssl

    print(ssl.OPENSSL_VERSION)


def wrong_type(node: Node, _: object) -> None:
    port: Any = 22
    node.observe(["echo", port])


def misspelt_option(node: Node, _: object) -> None:
    options: Any = {"timout": 5}
    node.observe(["true"], **options)


def secret_as_text(_: object) -> None:
    print(f"Bearer {secrets.generate(8)}")


STAGES = [
    Stage.once("kinds", kinds, settings_at="/kinds"),
    Stage.once("imports", imports),
    Stage.once("absent-import", absent_import),
    Stage.each("wrong-type", wrong_type),
    Stage.each("misspelt-option", misspelt_option),
    Stage.once("secret-as-text", secret_as_text),
]
