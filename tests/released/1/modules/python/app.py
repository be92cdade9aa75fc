from dataclasses import dataclass

from garboard import Node, Workflow, wait


@dataclass
class Settings:
    server: str
    """The time server."""


workflow = Workflow(
    "clock", "1.0.0", Settings, permissions={"exec": ["all"], "sudo": ["all"]}
)
apply = workflow.action("apply", "Keep the clocks in sync")


@apply.each("time-sync")
def time_sync(node: Node, settings: Settings) -> None:
    config = node.file("/etc/chrony/conf.d/site.conf", sudo=True, owes="restart")
    config.write(f"server {settings.server} iburst\n")
    if node.is_owed("restart"):
        node.change(["systemctl", "restart", "chrony"], sudo=True, settles="restart")
    in_sync = node.command(["chronyc", "waitsync", "1"], changes=False, check=False)
    wait("clock in sync", in_sync.run, timeout=60)
