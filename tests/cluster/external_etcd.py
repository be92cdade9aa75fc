"""The scenario in which etcd is a service of the control plane's machine, as Kubespray sets it up."""

from pathlib import Path

from .bed import Guest, run, say
from .first_day import expect_no_change
from .kubernetes import expect
from .qemu import wait_for
from .site import Site

KEYS = "/etc/kubernetes/pki/etcd"
TLS = f"--cacert {KEYS}/ca.crt --cert {KEYS}/member.crt --key {KEYS}/member.key"


def make_keys(folder: Path, address: str) -> None:
    """A CA, and one certificate that serves the member and its clients."""
    signed = ["-CA", f"{folder}/ca.crt", "-CAkey", f"{folder}/ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, more in ("ca", []), ("member", [*signed, "-addext", f"subjectAltName=IP:{address},IP:127.0.0.1"]):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", f"{folder}/{name}.key"]
        run(["openssl", "req", "-x509", "-subj", f"/CN={name}", "-out", f"{folder}/{name}.crt", *key, *more])


def etcdctl(guest: Guest, words: str) -> str:
    return guest.sh(f"etcdctl --command-timeout 60s --endpoints https://{guest.address}:2379 {TLS} {words}")


def start_etcd(guest: Guest, folder: Path) -> None:
    for name in "ca.crt", "member.crt", "member.key":
        guest.sh(f"mkdir -p {KEYS}; cat >{KEYS}/{name}", (folder / name).read_text())
    url = f"https://{guest.address}:2379"
    guest.sh(
        'ctr -n k8s.io images mount "$(ctr -n k8s.io images ls -q | grep /etcd:)" /mnt; '
        "cp /mnt/usr/local/bin/etcd /mnt/usr/local/bin/etcdctl /usr/local/bin/; ctr -n k8s.io images unmount /mnt; "
        f"systemd-run -u etcd etcd --data-dir /var/lib/etcd --listen-client-urls {url} --advertise-client-urls {url} "
        f"--client-cert-auth --trusted-ca-file {KEYS}/ca.crt --cert-file {KEYS}/member.crt --key-file {KEYS}/member.key"
    )
    wait_for("etcd", lambda: etcdctl(guest, "put /another-cluster/key precious"), 300)


def external_etcd(site: Site) -> None:
    """A cluster comes up beside a host's etcd. `reset` deletes its prefix, and leaves that etcd whole."""
    environment, guest = site.environment("external"), site.bed.guests["cp-2"]
    make_keys(environment.folder, guest.address)
    start_etcd(guest, environment.folder)
    environment.settings["allow_no_workers"] = True
    environment.write([guest.name])
    done = environment.run("apply")
    expect(done.status == 1 and "set `external_etcd`" in done.errors(), f"apply said {done.errors()}")

    environment.secrets["etcd-key"] = {"file": "member.key"}
    environment.settings["external_etcd"] = {
        "endpoints": [f"https://{guest.address}:2379"],
        "ca": (environment.folder / "ca.crt").read_text(),
        "certificate": (environment.folder / "member.crt").read_text(),
        "key": {"secret": "etcd-key"},
    }
    del environment.settings["kubeadm"]["patches"], environment.settings["kubeadm"]["extra_args"]["etcd"]
    environment.write([guest.name])
    environment.succeed("apply")
    site.cluster(guest.name).expect_ready(guest.name)
    expect(etcdctl(guest, "get --prefix --keys-only /external/namespaces/"), "the cluster has no keys in that etcd")

    environment.succeed("run", "reset", "--yes")
    # Only a new start shows that its files are still there.
    guest.sh("systemctl restart etcd")
    wait_for("etcd to start again", lambda: etcdctl(guest, "endpoint status"), 300)
    left = etcdctl(guest, "get --prefix /").split()
    expect(left == ["/another-cluster/key", "precious"], f"etcd holds {left}")
    expect_no_change(environment.succeed("run", "reset", "--yes"))
    say("etcd starts again, with the other cluster's key and none of this one's")
