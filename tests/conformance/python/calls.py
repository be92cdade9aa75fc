from dataclasses import dataclass

from garboard import Call, Node, Secret, ops

import awkward
from common import Settings, code, say


@dataclass
class Mark:
    path: str
    token: Secret
    from_: str
    """The template."""
    notify: str = ""

    def __post_init__(self) -> None:
        if not self.path:
            raise ValueError("the path is empty")


@dataclass
class Marked:
    changed: bool
    said: str
    token: Secret | None


def mark(call: Call, mark: Mark) -> Marked:
    """Leaves a mark"""
    user = ops.read(call, script="id -u").stdout
    changed = ops.file(call, path=mark.path, template=mark.from_).changed
    call.file(f"{mark.path}.token").write(mark.token)
    return Marked(changed, f"{mark.notify}{user}", mark.token)


def calls(node: Node, settings: Settings) -> None:
    token = settings.token
    read = ops.read(node, script="echo $A; exit 3", env={"A": "one"}, status=3)
    say("call", read.stdout, read.status)
    kept = ops.read(node, script='echo "$A"', env={"A": token}, secret_output=True).stdout
    say("call", isinstance(kept, Secret) and kept.equals(token))
    say(
        "call",
        code(lambda: ops.read(node, script="false")),
        code(lambda: Call(node).run("builtin:steps/absent")),
        code(lambda: Call(node).run("conformance/mark", {"path": 7, "token": token, "from": ""})),
        code(lambda: awkward.mark(node, path="", token=token, from_="")),
        code(lambda: awkward.mark(Call(), path="mark", token=token, from_="")),
    )

    root, template = Call(node, sudo=True, vars={"word": "two"}), "local/mark.j2"
    marked = awkward.mark(
        root, path="mark", token=token, from_=template, notify_="user ", notify="marked", vars={"word": "one"}
    )
    say("call answer", marked.changed, marked.said, marked.token.equals(token))
    for follow_up in ("other", "marked"):
        changed = awkward.mark(root, path="mark", token=token, from_=template, handles=follow_up).changed
        say("call answer", changed, node.is_owed("marked"))
    say("call", ops.read(root, script="cat mark").stdout)
