"""examples/roles, run by the real Ansible and by Garboard, each on a fresh pair of guests."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .bed import KEY, run, say
from .first_day import expect_no_change
from .garboard import Project
from .kubernetes import expect
from .qemu import CACHE, TIED, wait_for
from .site import Site
from .states import BARE

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parent.parent / "examples/roles"
ANSIBLE = CACHE.parent / "ansible-venv/bin/ansible-playbook"
# The inventory's hosts, and the guests that they are.
HOSTS = {"app-1": "cp-1", "app-2": "wk-1"}
PASSWORD = "made-up-0123456789"

# What differs between two runs of one tool.
NOISE = [
    r"/var/(log|cache)/",
    r"/etc/ssh/ssh_host_",  # each guest makes its own keys
    r"/var/lib/systemd/random-seed",
    r"/var/lib/redis/dump.rdb [0-9a-f]{32}",  # it holds the time
    r"(/var)?/tmp/systemd-private-",  # named at random
    r"service (user|user-runtime-dir)@",  # they come and go with logins
]
# What each tool leaves of its own.
TRACES = [
    r"/(root|home/ops)/\.(ansible|garboard)",
    r"/var/lib/garboard",
    # Ansible's Python comes first on one pair, and last on the other. The packages are compared by themselves.
    r"/var/lib/(apt/extended_states|dpkg/status-old) [0-9a-f]{32}",
]

# Gives the roles something to remove, and leaves apt without lists, as a new machine's is.
LEFTOVERS = """
apt-get update -qq
apt-get install -qq netcat-traditional
rm -r /var/lib/apt/lists/*
mkdir -p /var/www/static/old
echo stale >/var/www/static/old/page.html
"""
WHAT_ANSIBLE_NEEDS = """
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3 python3-apt rsync
"""
DRIFT = """
cd /etc/nginx
echo '# edited' >>sites-available/shop
rm sites-enabled/docs /var/www/static/index.html
ln -s ../sites-available/default sites-enabled/default
touch /var/www/static/stray
systemctl disable --quiet nginx
nginx -s reload
"""
ASK_NGINX = (
    """bash -c 'exec 3<>/dev/tcp/127.0.0.1/80; printf "GET / HTTP/1.0\\nHost: docs.example.com\\n\\n" >&3; cat <&3'"""
)

Snapshot = set[str]


class Pair:
    """The two guests, and a copy of the example whose inventory leads to them."""

    def __init__(self, site: Site) -> None:
        self.guests = site.guests(list(HOSTS.values()))
        self.project = Project(site.bed, "roles", site.options.garboard)
        self.folder = self.project.folder
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "*.wasm"))
        (self.folder / "host_vars").mkdir(exist_ok=True)
        for host, guest in zip(HOSTS, self.guests, strict=True):
            variables = {
                "ip": guest.address,
                "ansible_host": "127.0.0.1",
                "ansible_port": guest.ssh_port,
                "ansible_user": "ops",
                "ansible_private_key_file": str(KEY),
                "ansible_timeout": 60,
                "ansible_ssh_common_args": f"-F {site.bed.ssh_config} -o UserKnownHostsFile={guest.folder}/known_hosts",
            }
            (self.folder / f"host_vars/{host}.yml").write_text(json.dumps(variables))
        # tools/setup may have put Node.js there.
        path = f"{CACHE.parent}/tools/bin:{os.environ['PATH']}"
        self.project.variables |= {"REDIS_PASSWORD": PASSWORD, "PATH": path}

    def sh(self, script: str, stdin: str = "") -> list[str]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda guest: guest.sh(script, stdin), self.guests))

    def prepare(self) -> None:
        for guest in self.guests:
            guest.offer_extras()
        self.sh(LEFTOVERS)

    def snapshot(self, name: str, ignored: list[str]) -> Snapshot:
        """The whole of it is kept in the bed's folder, under this name."""
        say(f"taking the snapshot {name}")
        outputs = dict(zip(HOSTS, self.sh("sh", (HERE / "snapshot.sh").read_text()), strict=True))
        facts = [(host, line) for host, output in outputs.items() for line in output.splitlines()]
        (self.folder.parent / f"{name}.txt").write_text("".join(f"{host} {line}\n" for host, line in facts))
        is_ignored = re.compile("|".join(ignored)).match
        return {f"{host} {line}" for host, line in facts if not is_ignored(line)}

    def run_ansible(self) -> int:
        """How many tasks changed something."""
        say("ansible-playbook site.yml")
        home = self.folder.parent / "ansible"
        variables = [f"REDIS_PASSWORD={PASSWORD}", f"ANSIBLE_HOME={home}", "LC_ALL=C.UTF-8"]
        output = run([*TIED, "env", "-C", self.folder, *variables, ANSIBLE, "site.yml"])
        print(output, flush=True)
        return sum(map(int, re.findall(r" changed=(\d+)", output)))

    def run_garboard(self, *arguments: str) -> int:
        """How many changes it made, or would make."""
        done = self.project.succeed(*arguments)
        expect(PASSWORD not in json.dumps(done.events) + self.project.trace.read_text(), "the password was shown")
        return len(done.changes())

    def expect_nginx_serves(self) -> None:
        for host, answer in zip(HOSTS, self.sh(ASK_NGINX), strict=True):
            expect(f"X-Served-By: {host}" in answer and "<h1>Welcome" in answer, f"{host} answers {answer}")

    def expect_redis_replicates(self) -> None:
        primary, replica = self.guests
        primary.sh(f"REDISCLI_AUTH={PASSWORD} redis-cli set greeting hello")
        ask = f"REDISCLI_AUTH={PASSWORD} redis-cli get greeting"
        wait_for("the replica to have the primary's key", lambda: replica.sh(ask) == "hello\n", seconds=120)


def expect_same(one: Snapshot, other: Snapshot, otherwise: str) -> None:
    differences = sorted([(line, "-") for line in one - other] + [(line, "+") for line in other - one])
    expect(not differences, "\n".join([f"{otherwise}:", *(f"{sign} {line}" for line, sign in differences[:100])]))


def converge(site: Site, pair: Pair, tool: str, apply: Callable[[], int]) -> None:
    began = time.monotonic()
    expect(apply(), f"{tool} changed nothing")
    between = time.monotonic()
    expect(not apply(), f"{tool}'s second run changed something")
    site.figures.append(f"{tool}: {between - began:.0f} s, then {time.monotonic() - between:.0f} s with no change")
    say(site.figures[-1])
    pair.expect_nginx_serves()
    pair.expect_redis_replicates()


def by_ansible(site: Site, pair: Pair) -> Snapshot:
    pair.prepare()
    pair.sh(WHAT_ANSIBLE_NEEDS)
    converge(site, pair, "Ansible", pair.run_ansible)
    return pair.snapshot("ansible", NOISE + TRACES)


def by_garboard(site: Site, pair: Pair) -> None:
    pair.prepare()
    before = pair.snapshot("bare", NOISE)
    expect(pair.run_garboard("plan"), "the plan shows no change")
    expect_same(before, pair.snapshot("planned", NOISE), "the plan changed the guests")
    converge(site, pair, "Garboard", lambda: pair.run_garboard("apply"))


def by_modules(pair: Pair) -> None:
    """Each module puts the web role right after drift, and leaves nothing for itself or the steps to do."""
    steps = pair.project.file
    for language in "python", "typescript":
        pair.sh(DRIFT)
        pair.project.file = pair.folder / f"web-{language}.yaml"
        expect(pair.run_garboard("apply"), f"the role in {language} saw no drift")
        pair.expect_nginx_serves()
        expect_no_change(pair.project.succeed("apply"))
        pair.project.file = steps
        pair.project.succeed("plan", "--check")


def roles(site: Site) -> None:
    """Three roles leave the same system, whether Ansible or Garboard runs them."""
    expect(os.access(ANSIBLE, os.X_OK), f"there is no {ANSIBLE}: run tools/setup cluster")
    pair = Pair(site)
    theirs = by_ansible(site, pair)
    pair.project.succeed("plan", "--check")

    site.start({BARE: list(HOSTS.values())})
    by_garboard(site, pair)
    # Garboard did without them. They come now, so that the comparison need not leave them out.
    pair.sh(WHAT_ANSIBLE_NEEDS)
    expect_same(theirs, pair.snapshot("garboard", NOISE + TRACES), "Ansible (-) and Garboard (+) differ")
    say(f"the two pairs agree on {len(theirs)} facts")
    by_modules(pair)
