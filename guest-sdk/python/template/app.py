from dataclasses import dataclass

from garboard import Node, Workflow


@dataclass
class Settings:
    greeting: str
    """What to say."""


workflow = Workflow("my-module", "0.1.0", Settings, permissions={"exec": ["all"]})
apply = workflow.action("apply", "Leave a greeting")


# Runs for each node. It may run again after any interruption, so it changes only what differs.
@apply.each("greet")
def greet(node: Node, settings: Settings) -> None:
    system = node.observe(["uname", "-s"]).text
    node.file("out/greeting.txt").write(f"{settings.greeting} from {system}\n")
