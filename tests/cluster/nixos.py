"""builtin:nixos in place of kubeadm's preparation, on a Debian guest that poses as NixOS."""

from pathlib import Path

from .first_day import expect_no_change
from .kubernetes import expect
from .site import Site

STAND_INS = Path(__file__).resolve().parent.parent / "stand-ins"

FLAKE = """{
  outputs = { self }: {
    nixosConfigurations.cp-1.config.system.build.toplevel =
      derivation { name = "system"; system = "x86_64-linux"; builder = "/none"; };
  };
}"""

# As on NixOS, the kubelet's unit is in /etc. This one is running, with a config from some other life.
DISGUISE = """
mkdir -p /nix/store/old /var/lib/kubelet
ln -sfn /nix/store/old /run/current-system
[ -e /etc/systemd/system/kubelet.service ] || systemctl cat kubelet | sed '/^# .*\\.d\\//,$d' >/tmp/kubelet.service
[ ! -e /tmp/kubelet.service ] || mv /tmp/kubelet.service /etc/systemd/system
echo stale >/var/lib/kubelet/config.yaml
systemctl daemon-reload
systemctl start kubelet
"""


def nixos(site: Site) -> None:
    """With builtin:nixos in place of `prepare`, the kubelet is held during the rebuild, and a cluster comes up."""
    environment, guest = site.environment("nixos"), site.bed.guests["cp-1"]
    environment.settings["allow_no_workers"] = True
    environment.write([guest.name])
    environment.succeed("run", "prepare")
    guest.sh(DISGUISE)

    (environment.folder / "nixos").mkdir()
    (environment.folder / "nixos/flake.nix").write_text(FLAKE)
    environment.variables |= {
        "PATH": f"{STAND_INS}:{environment.variables['PATH']}",
        "NIX_REMOTE": f"local?root={environment.folder / 'nix'}",
        "NIX_CONFIG": "flake-registry =\nbuild-users-group =",
    }
    environment.settings["preflight"] = environment.settings.get("preflight", {}) | {"any_os": True}
    settings = {"flake": "nixos", "trust_user": False}
    environment.workflows.append({"use": "builtin:nixos", "replaces": "kubeadm/prepare", "with": settings})
    environment.write([guest.name])

    environment.succeed("apply", "--only", "hold-kubelet")
    held = guest.sh("systemctl start kubelet 2>&1 || :; systemctl is-active kubelet || :; ls /var/lib/kubelet")
    expect("is masked" in held and "config.yaml" not in held, f"the kubelet is not held: {held}")
    expect("active" not in held.split(), f"the kubelet runs: {held}")

    stages = environment.succeed("apply").of_kind("run-started")[0]["stages"]
    expect("kubeadm/packages" not in stages, "kubeadm prepared the node itself")
    system = guest.sh("readlink /run/current-system").strip()
    expect(system.endswith("-system"), f"the node runs {system}")
    site.cluster().expect_ready(guest.name)
    expect_no_change(environment.succeed("apply"))
