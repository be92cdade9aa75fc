"""The conformance module in Python. ../README.md has the rules."""

from garboard import Invalid, Node, Stage, Waiting, Workflow, ops

import calls
import helpers
import machines
import network
import particular
import values
from common import Settings, code, say

workflow = Workflow(
    "conformance",
    "1.0.0",
    Settings,
    permissions={
        "process": ["printenv", "rev"],
        "reveal": ["token"],
        "exec": ["*"],
        "sudo": ["*"],
        "kubectl": ["*"],
        "cluster_kinds": ["*"],
        "http": ["*"],
        "write": ["local"],
    },
)
workflow.action("apply", "Call everything").add(
    Stage.each("exec", machines.commands, nodes="n1"),
    Stage.each("files", machines.files, nodes="n1"),
    Stage.each("kubectl", network.cluster, nodes="n1"),
    Stage.each("process", machines.programs, nodes="n1"),
    Stage.once("http", network.requests),
    Stage.once("state", values.stores),
    Stage.once("secrets", values.handles),
    Stage.once("reveal", values.reveal),
    Stage.once("inventory", values.nodes),
    Stage.each("report", values.reports, nodes="n1"),
    Stage.each("care", values.consent, nodes="n1"),
    Stage.each("operations", calls.calls, nodes="n1"),
)
workflow.operation("mark")(calls.mark)
workflow.action("helpers", "Use what the SDK adds").add(*helpers.STAGES)
workflow.action("computed", "List stages by the inventory").stages_from(helpers.computed)
workflow.action("python", "Try what only Python has").add(*particular.STAGES)
end = workflow.action("end", "End badly")
withhold = workflow.action("withhold", "Need a change's output")


@workflow.check
def check(settings: Settings) -> None:
    if settings.kinds.port == 23:
        raise Invalid.in_settings("/kinds/port", "telnet is not allowed")


@end.each("host-error", nodes="n1")
def host_error(node: Node, _: Settings) -> None:
    node.observe_sh("echo why >&2; exit 3")


@end.each("own-error", nodes="n1")
def own_error(node: Node, _: Settings) -> None:
    raise Waiting("ask a person")


@end.each("crash", nodes="n1")
def crash(node: Node, _: Settings) -> None:
    # Nothing imports this codec during the build, so it must come from the sources inside the module.
    import codecs

    raise RuntimeError(codecs.decode("gur qvfx vf ba sver", "rot13"))


@withhold.each("need", nodes="n1")
def need(node: Node, _: Settings) -> None:
    output = node.change(["echo", "made"])
    say("withheld", output.withheld)
    say("result", code(lambda: ops.run(node, script="echo made").stdout))
    say("output", output.text)
