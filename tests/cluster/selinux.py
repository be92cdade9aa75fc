"""Files under SELinux, with Debian's policy."""

from .kubernetes import Object, expect
from .small import SmallSite

CUSTOM = "httpd_sys_content_t"
PREPARE = f"""
mkdir /etc/site
cd /etc/site
for name in small large linked mode; do echo old >$name; done
ln linked other-name
chcon -t {CUSTOM} small large linked mode
echo old >/home/ops/own
chown ops: /home/ops/own
chcon -t ssh_home_t /home/ops/own
rm -rf /root/.ssh
setenforce 1
"""
# The types of what is new differ from their folders', and no rule gives them as the file is made.
EXPECTED = {
    "/etc/site/small": CUSTOM,
    "/etc/site/large": CUSTOM,
    "/etc/site/linked": CUSTOM,
    "/etc/site/mode": CUSTOM,
    "/home/ops/own": "ssh_home_t",
    "/etc/hosts.deny.new": "net_conf_t",
    "/etc/exports": "exports_t",
    "/var/www": CUSTOM,
    "/var/www/cgi-bin": "httpd_sys_script_exec_t",
    "/var/www/cgi-bin/hello": "httpd_sys_script_exec_t",
}


def selinux(site: SmallSite) -> None:
    """A replaced file keeps its label, and a new file or folder gets the policy's."""
    project = site.fresh("selinux", "selinux=1 security=selinux")
    site.guest.sh(PREPARE)
    (project.folder / "large").write_text("new\n" * 100_000)
    files: list[Object] = [
        {"path": "/etc/site/small", "content": "new\n"},
        {"path": "/etc/site/large", "source": "large"},
        {"path": "/etc/site/linked", "content": "new\n"},
        {"path": "/etc/site/mode", "content": "new\n", "mode": "0600"},
        {"path": "own", "content": "new\n"},
        {"path": "/etc/hosts.deny.new", "content": "new\n"},
        {"path": "/etc/exports", "source": "large"},
        {"path": "/var/www/cgi-bin/hello", "content": "new\n", "mode": "0755"},
    ]
    steps = [{"name": f"file-{n}", "file": file, "sudo": file["path"] != "own"} for n, file in enumerate(files)]
    site.write_steps(project, steps)
    expect(len(project.succeed("apply").changes()) == len(files), "not every file was written")

    expect(site.guest.sh("getenforce") == "Enforcing\n", "SELinux is not enforcing")
    labels = site.guest.sh(f"stat -c %C {' '.join(EXPECTED)}").split()
    found = {path: label.split(":")[2] for path, label in zip(EXPECTED, labels, strict=True)}
    wrong = [f"{path} is {found[path]}, not {kind}" for path, kind in EXPECTED.items() if found[path] != kind]
    expect(not wrong, "; ".join(wrong))
    expect(not project.succeed("apply").changes(), "a second apply changed something")
