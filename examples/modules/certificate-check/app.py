"""Reports when the nodes' certificates expire, and fails while one is about to."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from garboard import Error, Node, Workflow, read_all, report

from x509 import expiries


@dataclass
class Settings:
    folders: list[str] = field(default_factory=lambda: ["/etc/kubernetes/pki", "/etc/kubernetes/pki/etcd"])
    """Each `.crt` file in these is checked. A node need not have them all."""
    warn_within: timedelta = timedelta(days=30)
    """A certificate that expires this soon gets a warning."""
    fail_within: timedelta = timedelta(days=7)
    """One that expires this soon fails the stage."""


workflow = Workflow(
    "certificate-check",
    "1.0.0",
    Settings,
    summary="Finds certificates that are about to expire",
    permissions={"exec": ["all"], "sudo": ["all"]},
)
apply = workflow.action("apply", "Check the certificates; it changes nothing")


@apply.each("check", keep_going=True)
def check(node: Node, settings: Settings) -> None:
    """Reads each certificate's last day."""
    ends, now = read_expiries(node, settings.folders), datetime.now(UTC)
    if not ends:
        report.note(f"no .crt file in {', '.join(settings.folders)}")
        return
    rows = [(path, end.date(), (end - now).days) for path, end in ends.items()]
    report.table("Certificates", ["file", "expires", "days left"], rows)
    for path, end in ends.items():
        if settings.fail_within < end - now <= settings.warn_within:
            report.warn(f"{path} expires on {end.date()}")
    if due := [f"{path} (valid until {end.date()})" for path, end in ends.items() if end - now <= settings.fail_within]:
        raise Error(f"renew {', '.join(due)}")


def read_expiries(node: Node, folders: list[str]) -> dict[str, datetime]:
    """A file with a chain expires with the first of its certificates to do so."""
    files = [
        node.file(f"{folder.rstrip('/')}/{name}", sudo=True)
        for folder in folders
        for name in node.file(folder, sudo=True).entries() or []
        if name.endswith(".crt")
    ]
    ends = {}
    for file, content in zip(files, read_all(files), strict=True):
        try:
            ends[file.path] = min(expiries(content or b""))
        except (ValueError, IndexError):
            raise Error(f"{file.path} holds no PEM certificate, or a damaged one") from None
    return ends
