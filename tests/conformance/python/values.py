import json
from itertools import count

from garboard import Node, Secret, care, inventory, report, run, secrets, state, wait, yaml_documents

from common import Settings, code, found, say


def stores(settings: Settings) -> None:
    kept = state.durable
    kept.set("a/1", "one")
    say("store.durable store.set store.get", kept.get_text("a/1"))
    say("store.swap", *(kept.swap("a/2", expected, "two") for expected in (None, None, "two")))
    kept.set("b", "")
    say("store.keys", *kept.keys("a/"))
    kept.delete("a/1")
    say("store.set", kept.get_text("a/1") or "none")
    say("store.set", code(lambda: kept.set("secret", settings.token)))

    state.this_run.set("secret", settings.token)
    say("store.this-run", found(state.this_run.get_secret("secret")).equals(settings.token))
    state.outputs.set("offer", "three")
    say("store.outputs", state.outputs_of("conformance").get_text("offer"))
    say("store.outputs", code(lambda: state.outputs_of("other").set("offer", "four")))


def known(value: bytes | Secret) -> str:
    return value.decode() if isinstance(value, bytes) else "a secret"


def handles(settings: Settings) -> None:
    one, other = secrets.generate(16), secrets.generate(16)
    say("generate equal", one.equals(one), one.equals(other))
    say("join", known(secrets.join("a", b"b")))
    say("join equal", code(lambda: ("open " + one).equals(settings.token)))
    say("transform", secrets.transform("hi", "base64").decode())
    say("transform", secrets.pick('{"a": ["x"]}', "/a/0").decode())
    say("transform", code(lambda: secrets.pick("{}", "/absent")))
    say("transform", json.dumps(yaml_documents("a: 1\n---\n---\nb\n"), separators=(",", ":")))
    say("check", code(settings.token.check))
    say("fill", known(secrets.fill_json({"a": "b"})))
    filled = secrets.fill_json({"a": one})
    say("fill equal", code(lambda: isinstance(filled, Secret) and filled.equals(one)))
    say("merge", known(secrets.merge("a: 1\n", {"b": 2})).rstrip().replace("\n", ", "))


def reveal(settings: Settings) -> None:
    say("text", len(settings.token.reveal()))
    say("text", code(secrets.generate(16).reveal))


def nodes(_: Settings) -> None:
    say("nodes", *(node.name for node in inventory.nodes()))
    node = inventory.first("worker")
    say("nodes", node.cluster_address, *node.groups, node.labels["disk"], node.vars["rack"])


def reports(node: Node, _: Settings) -> None:
    report.step("a step")
    report.progress(1, 3)
    report.warn("a warning")
    report.table("Disks", ["node", "size"], [[node.name, "1T"]])
    print("a printed line")
    say("step progress warn table note", run.environment(), run.action(), run.is_plan())
    looks = count(1)
    third = wait("the third look", lambda: look if (look := next(looks)) == 3 else None, timeout=60, every=0.01)
    say("wait wait.again", third, code(lambda: wait("the tide", lambda: False, timeout=0.05, every=0.01)))


def consent(node: Node, _: Settings) -> None:
    say("disrupt", code(lambda: care.disrupt(node)))
    say("destroy", code(lambda: care.destroy("the old disk")))
