"""The operations on packages, services, users and the kernel, on one bare guest with the real programs."""

import json
import shutil
from pathlib import Path

from .bed import KEY, run
from .garboard import Host, Project, Run
from .kubernetes import Object, expect
from .qemu import CACHE, REPOSITORIES, wait_for
from .site import Site

HERE = Path(__file__).resolve().parent
HASH = "$6$made.up$0123456789abcdefghijklmnopqrstuvwxyz"
SYSCTLS = {"vm.swappiness": 13, "net.ipv4.tcp_rmem": "4096 87380 6291456", "net.ipv4.ip_forward": True}


class Steps(Project):
    """Runs a list of steps as root on one guest."""

    def __init__(self, site: Site, name: str) -> None:
        super().__init__(site.bed, name, site.options.garboard)
        self.guest = site.bed.guests["wk-1"]
        self.variables |= {"BED_HASH": HASH, "BED_PASSWORD": "not-a-hash"}

    def write(self, *steps: Object, handler: Object | None = None) -> None:
        settings = {
            "steps": [{"name": f"step-{index}", "sudo": True} | step for index, step in enumerate(steps)],
            "handlers": [{"name": "follow", "sudo": True} | handler] if handler else [],
        }
        document = {
            "name": self.name,
            "nodes": {self.guest.name: {}},
            "ssh": {"config": str(self.bed.ssh_config)},
            "secrets": {"hash": {"env": "BED_HASH"}, "password": {"env": "BED_PASSWORD"}},
            "workflows": [{"use": "builtin:steps", "allow": "requested", "with": settings}],
        }
        self.file.write_text(json.dumps(document, indent=2) + "\n")

    def converge(self, *steps: Object, handler: Object | None = None, plan_says: tuple[str, ...] = ()) -> None:
        """A plan shows changes and makes none. After one apply, neither a plan nor an apply finds any."""
        self.write(*steps, handler=handler)
        before = self.configuration()
        plan = self.succeed("plan")
        shown = json.dumps(plan.of_kind("change"))
        expect(all(words in shown for words in plan_says), f"the plan lacks some of {plan_says}")
        expect("after-apply" not in json.dumps(plan.events), "the plan left something to the apply")
        expect(self.configuration() == before, "the plan changed something")
        expect(bool(self.succeed("apply").changes()), "the apply changed nothing")
        again = self.succeed("apply").changes()
        expect(not again, f"a second apply changed {again}")
        self.succeed("plan", "--check")

    def configuration(self) -> str:
        return self.guest.sh("find /etc /home /var/lib/dpkg/status -printf '%p %T@\\n' | cksum")

    def refuse_step(self, step: Object, saying: str) -> None:
        self.write(step)
        self.refuse("apply", saying=saying)

    def fail(self, *steps: Object, saying: str, handler: Object | None = None) -> Run:
        """Unlike a refusal, it may have made changes."""
        self.write(*steps, handler=handler)
        done = self.run("apply")
        expect(done.status == 1 and saying in done.errors(), f"apply exited {done.status}: {done.errors()}")
        return done

    def holds(self, script: str, wanted: str) -> None:
        found = " ".join(self.guest.sh(script).split())
        expect(found == wanted, f"`{script}` printed {found!r}, and not {wanted!r}")


def system_operations(site: Site) -> None:
    """Packages, a repository, a service, users, keys and sysctls come, change, outlast a reboot and go."""
    steps = Steps(site, "system")
    published = CACHE / "www/system"
    shutil.rmtree(published, ignore_errors=True)
    run(["sh", HERE / "system_debs.sh", published, CACHE / "gnupg"])
    shutil.copy(published / "key.asc", steps.folder)
    for part in (first_apply, changes, refusals, reboots, removal):
        part(steps)


def repository(url: str = f"{REPOSITORIES}/system", name: str = "bed") -> Object:
    return {"repository": {"name": name, "url": url, "key_file": "key.asc"}}


def public_key() -> str:
    return KEY.with_suffix(".pub").read_text().strip()


def first_apply(steps: Steps) -> None:
    sshd = "Match User app\n  AuthorizedKeysFile .ssh/authorized_keys\n"
    user = {"name": "app", "groups": ["web", "bed-app"], "comment": "-An 'app'", "password": {"secret": "hash"}}
    steps.converge(
        repository(),
        {"packages": {"names": ["bed-app=1.*"], "hold": True}},
        {"service": {"name": "bed-app", "state": "running", "enabled": True}},
        {"user_group": {"name": "web", "gid": 2345}},
        {"user": user, "as": "app"},
        {"user": {"name": "web", "system": True, "create_home": False, "shell": "/usr/sbin/nologin"}},
        {"authorized_key": {"user": "app", "key": public_key(), "key_options": 'command="echo let in"'}},
        {"file": {"path": "/etc/app-home", "content": {"render": "{{ app.home }}"}}},
        {"sysctl": {"values": SYSCTLS}},
        {"file": {"path": "/etc/ssh/sshd_config.d/z.conf", "content": sshd}, "notify": "follow"},
        handler={"service": {"name": "sshd", "state": "reloaded"}},
        plan_says=("install bed-app 1.*", "enable --now bed-app", "vm.swappiness 60 -> 13", "echo let in"),
    )
    steps.holds("dpkg-query -W -f '${db:Status-Abbrev}${Version} ' 'bed-*'", "hi 1.0 ii 1.0 ii 1.0")
    steps.holds("systemctl is-active bed-app; systemctl is-enabled bed-app", "active enabled")
    steps.holds(
        "id -Gn app | tr ' ' '\\n' | sort; getent group web; id -gn web", "app bed-app web web:x:2345:app users"
    )
    steps.holds("getent passwd app | cut -d: -f5; getent shadow app | cut -d: -f2", f"-An 'app' {HASH}")
    steps.holds("cd $(cat /etc/app-home)/.ssh; stat -c '%a %U:%G' . authorized_keys", "700 app:app 600 app:app")
    answer = run(["ssh", "-F", steps.bed.ssh_config, "-l", "app", steps.guest.name, "true"])
    expect(answer == "let in\n", f"logging in as app gave {answer!r}")
    seen = steps.guest.sh("journalctl --no-pager") + steps.trace.read_text() + json.dumps(steps.journal())
    expect(HASH not in seen, "the hash reached an argv or a log")


def changes(steps: Steps) -> None:
    drop_in = {"path": "/etc/systemd/system/bed-app.service.d/site.conf", "content": "[Service]\nNice=7\n"}
    user = {"name": "app", "shell": "/bin/bash", "groups": "web", "exact_groups": True, "password_lock": True}
    steps.converge(
        {"packages": {"names": "bed-app=2.0", "hold": True}},
        {"user_group": {"name": "web", "gid": 2346}},
        {"user": user | {"home": "/srv/app home", "move_home": True}},
        {"user": {"name": "web", "home": "/srv/web"}},
        {"authorized_key": {"user": "app", "key": public_key(), "exclusive": True}},
        {"file": drop_in, "notify": "follow"},
        handler={"service": {"name": "bed-app", "state": "restarted"}},
        plan_says=("bed-app 1.0 -> 2.0", "shell /bin/sh -> /bin/bash", "groups bed-app,web -> web"),
    )
    steps.holds("dpkg-query -W -f '${db:Status-Abbrev}${Version}' bed-app", "hi 2.0")
    steps.holds("ps -o ni= -p $(systemctl show --value -p MainPID bed-app)", "7")
    steps.holds("id -G app; getent shadow app | cut -d: -f2; stat -c %U /srv/web/.profile", f"1001 2346 !{HASH} web")
    steps.holds("cat '/srv/app home/.ssh/authorized_keys'", public_key())


def refusals(steps: Steps) -> None:
    steps.refuse_step({"packages": "bed-app", "sudo": False}, "sudo: true")
    steps.refuse_step({"packages": {"names": "bed-app=1.0", "hold": True}}, "allow_downgrade")
    steps.refuse_step({"packages": {"names": "bed-lib", "absent": True}}, "a held package")
    steps.guest.sh("apt-mark unhold bed-app")
    steps.refuse_step({"packages": {"names": "bed-lib", "absent": True}}, "would take bed-app along")
    steps.guest.sh("apt-mark hold bed-app")
    steps.refuse_step({"service": {"name": "bed-ap", "state": "running"}}, "no unit")
    steps.refuse_step({"user": {"name": "ops", "shell": "/bin/bsah"}}, "allow_lockout")
    steps.refuse_step({"user": {"name": "app", "password": {"secret": "password"}}}, "not a hash")
    steps.refuse_step({"user": {"name": "daemon", "absent": True, "remove_home": True}}, "does not belong")
    steps.guest.sh("mkdir '/srv/app home/data'; mount -t tmpfs none '/srv/app home/data'")
    steps.refuse_step({"user": {"name": "app", "absent": True, "remove_home": True}}, "mounted")
    steps.guest.sh("umount '/srv/app home/data'; mkdir /srv/other; ln -s /srv/other /srv/web/.ssh")
    steps.refuse_step({"authorized_key": {"user": "web", "key": public_key()}}, "is a link")

    steps.fail({"packages": "bed.ex.ra"}, saying="Unable to locate")
    steps.fail({"sysctl": {"values": {"vm.swappiness": "many"}}}, saying="vm.swappiness")
    steps.fail(repository(f"{REPOSITORIES}/missing", "bad"), saying="removed again")
    steps.holds("ls /etc/apt/sources.list.d | grep garboard", "garboard-bed.sources")
    unit = "[Service]\nExecStart=/bin/sh -c 'echo its last words; exit 3'\nRestart=always\nRestartSec=5\n"
    steps.fail(
        {"file": {"path": "/etc/systemd/system/crash.service", "content": unit}},
        {"service": {"name": "crash", "state": "running"}},
        saying="]: its last words",
    )
    steps.converge({"service": {"name": "crash", "state": "stopped"}})


def reboots(steps: Steps) -> None:
    guest = steps.guest
    boots = [guest.boot_id()]
    guest.sh("touch /run/reboot-required")
    steps.converge({"reboot": {"if_needed": True}})
    boots.append(guest.boot_id())
    steps.holds("sysctl -n vm.swappiness net.ipv4.ip_forward; systemctl is-active bed-app", "13 1 active")

    def kill_while_it_is_down(event: Object, host: Host) -> None:
        if event["event"] == "waiting":
            host.kill()

    steps.write({"file": {"path": "/etc/kernel-option", "content": "1"}, "notify": "follow"}, handler={"reboot": {}})
    expect(steps.run("apply", watch=kill_while_it_is_down).status == -9, "the host was not killed")
    wait_for("the guest to come back", lambda: guest.boot_id() not in boots)
    boots.append(guest.boot_id())
    steps.succeed("apply")
    expect(len(set(boots)) == 3 and guest.boot_id() == boots[-1], f"the boots were {boots}")


def removal(steps: Steps) -> None:
    steps.converge(
        {"service": {"name": "bed-app", "state": "stopped", "enabled": False, "masked": True}},
        {"authorized_key": {"user": "app", "key": public_key(), "absent": True}},
    )
    steps.holds(
        "systemctl is-active bed-app || systemctl is-enabled bed-app || cat /srv/app*/.ssh/*", "inactive masked"
    )
    steps.converge(
        {"service": {"name": "bed-app", "masked": False}},
        {"packages": {"names": "bed-app", "absent": True, "hold": False}},
        {"packages": {"names": ["bed-lib", "bed-extra"], "absent": True, "purge": True}},
        {"repository": {"name": "bed", "absent": True}},
        {"user": {"name": "app", "absent": True, "remove_home": True}},
        {"user": {"name": "web", "absent": True}},
        {"user_group": {"name": "web", "absent": True}},
        {"sysctl": {"values": SYSCTLS, "absent": True}},
    )
    steps.holds("dpkg -l 'bed-*' | awk '/^[hir]/ { print $1, $2 }'", "rc bed-app")
    steps.holds("getent passwd app web || getent group web || ls /srv; cat /etc/sysctl.d/*garboard*", "other web")
    steps.holds("find /etc/apt -name 'garboard-bed*'", "")


def dnf(site: Site) -> None:
    """Debian's real dnf installs, moves and removes the packages of a signed repository that is made in the guest."""
    steps = Steps(site, "dnf")
    guest = steps.guest
    guest.offer_extras()
    steps.write(
        {"packages": {"names": ["dnf", "rpm", "createrepo-c", "gpg", "gpg-agent"], "install_recommends": False}}
    )
    steps.succeed("apply")
    (steps.folder / "key.asc").write_text(guest.sh("sh -s", (HERE / "system_rpms.sh").read_text()))

    def packages(*names: str, **more: object) -> Object:
        return {"packages": {"names": names, "manager": "dnf"} | more}

    def source(folder: str, **more: object) -> Object:
        return {"repository": repository(f"file:///srv/{folder}", folder)["repository"] | {"manager": "dnf"} | more}

    installed = "rpm -qa --qf '%{NAME}-%{VERSION}\\n' 'bed-*' | sort"
    steps.fail(source("missing"), saying="removed again")
    steps.converge(source("rpms"), packages("bed-app=1.0"), plan_says=("install bed-app 1.0", "gpgcheck=1"))
    steps.holds(installed, "bed-app-1.0 bed-extra-1.0 bed-lib-1.0")
    steps.fail(packages("bed-unsigned"), saying="not signed")

    # With no `manager`, the distribution decides.
    steps.guest.sh("rm /etc/os-release; printf 'ID=rocky\\nID_LIKE=\"rhel centos fedora\"\\n' >/etc/os-release")
    steps.converge({"packages": ["bed-app=10.*", "bed-alias"]}, plan_says=("1.0-1 -> 10.*",))
    steps.holds(installed, "bed-app-10.0 bed-extra-1.0 bed-lib-1.0")
    steps.refuse_step(packages("bed-app=2.0"), "allow_downgrade")
    steps.refuse_step(packages("bed-lib", absent=True), "would take bed-app")
    steps.converge(packages("bed-app=2.0-1", allow_downgrade=True), packages("bed-extra", absent=True))
    steps.holds(installed, "bed-app-2.0 bed-lib-1.0")
    steps.converge(packages("bed-lib", absent=True, remove_dependents=True), source("rpms", absent=True))
    steps.holds(f"{installed}; find /etc/yum.repos.d /etc/pki/rpm-gpg -type f", "")
