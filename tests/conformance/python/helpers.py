"""What the SDK builds on the WIT's functions. ../helpers.txt has the notes."""

from functools import partial
from itertools import count
from typing import Any, get_args

from garboard import (
    Error,
    Exited,
    File,
    Node,
    Stage,
    http,
    inventory,
    kubectl,
    process,
    run,
    secrets,
    state,
    wait,
)

from common import Settings, code, found, say


def machine(node: Node, _: Settings) -> None:
    say("json", node.observe(["echo", '{"a": 1}']).json()["a"])
    say("bytes", len(node.observe(["echo", "abc"]).stdout))
    say("succeeds", bool(node.observe(["true"])), bool(node.observe(["false"], check=False)))
    say("script", node.change_sh('echo "$1"', "a b").text)
    try:
        node.observe_sh("seq 100000 109999; exit 3", check=False).check()
    except Exited as error:
        say("tail", error.details["status"], error.details["output"].partition("\n")[0])
    say("exists", node.file("reversed").exists(), node.file("absent").exists())
    node.file("reversed").download("local/again", through=process.command(["rev"], changes=False))
    say("download through", found(File.local("local/again").read_text()).rstrip())
    say("node", node.matches("worker"), node.matches("closed"), node.is_control_plane)
    say("run", run.stage(), run.attempt(), run.chosen() is None, run.nodes_are_pending())


def cluster(settings: Settings) -> None:
    kubectl.apply([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "e"}}], namespace=settings.namespace)
    named, looks = kubectl.Objects("v1", "ConfigMap", "e", namespace=settings.namespace), count(1)

    def extend(it: kubectl.Object) -> kubectl.Object:
        if next(looks) == 1:
            named.patch({"data": {"by": "other"}})
        return {"metadata": {"labels": {"a": "b"}}, "data": {"by": it.get("data", {}).get("by", "") + "+me"}}

    named.edit(extend)
    edited = found(named.get())
    say("edit", edited["data"]["by"], edited["metadata"]["labels"]["a"], named.edit(lambda _: None) is None)
    say("edit", code(lambda: kubectl.Objects("v1", "ConfigMap", "absent").edit(lambda _: None)))
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}},
    }
    say("review", kubectl.review(review)["status"]["allowed"])
    say("pod change", code(lambda: kubectl.Pod(settings.namespace, "absent").change(["true"])))


def web(settings: Settings) -> None:
    echo, absent = f"{settings.site}/echo", f"{settings.site}/absent"
    say("json", http.observe("POST", echo, json={"a": 1}).json()["a"])
    say("check", code(http.get(echo).check), code(http.get(absent).check))
    for url in (echo, absent, settings.open):
        say("probe", code(partial(wait, "it", partial(http.probe, url), timeout=0.05, every=0.01)))
    looks = count(1)

    def look() -> bool:
        if next(looks) < 3:
            raise Error("not up")
        return True

    say("through errors", code(lambda: wait("it", look, timeout=60, every=0.01)))
    say("through errors", code(lambda: wait("it", look, timeout=60, every=0.01, through_errors=True)))


def values(settings: Settings) -> None:
    store = state.this_run
    store.set_json("chosen", ["n1"])
    say("state json", store.get_json("chosen")[0], store.optional().get_json("absent") is None)
    say("state missing", code(lambda: store.get_text("absent")))
    made: list[Any] = [store.get_or_make("made", lambda: "first"), store.get_or_make("made", lambda: "second")]
    say("get or make", *(it.decode() for it in made))
    hows = [how for how in get_args(secrets.Transform) if how not in ("from-base64", "documents")]
    say("transforms", *(secrets.transform("a b", how).decode() for how in hows))
    say("from base64", secrets.transform("aGk=", "from-base64").decode())
    say("generate", code(secrets.generate(8, "base64").check), code(secrets.generate(8, "raw").check))
    merged = secrets.merge("a: 1", {"b": settings.token})
    say("merge", code(lambda: state.durable.set("merged", merged)))


def part(namespace: str) -> None:
    say("settings at", namespace)


STAGES = [
    Stage.each("machine", machine, nodes="n1"),
    Stage.once("cluster", cluster),
    Stage.once("web", web),
    Stage.once("values", values),
    Stage.once("part", part, settings_at="/namespace"),
]


def computed(_: Settings) -> list[Stage]:
    name = inventory.first("worker").name
    return [
        Stage.once("choose", lambda _: state.this_run.set_json("chosen", [name])),
        Stage.each(
            f"for-{name}",
            lambda node, _: say("computed", run.stage(), node.name),
            summary="Has every harmless option",
            nodes_from="chosen",
            group="roll",
            rolling=2,
            concurrency=1,
            timeout=60,
            retries=1,
            retry_delay=1,
            keep_going=True,
        ),
    ]
