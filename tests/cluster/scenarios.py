"""What Garboard must do on real machines. Each scenario names the states that it starts from, and gets a new bed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from . import external_etcd, first_day, nixos, power, power_cuts, recovery, roles, rollouts, selinux, subnets, tailscale
from .site import Site, Start
from .small import SmallSite
from .states import BARE, PREPARED
from .system_operations import dnf, system_operations


@dataclass
class Scenario:
    """If it passes, its guests are saved as the state that it `makes`."""

    play: Callable[[Site], None]
    start: Start
    makes: str | None = None

    @property
    def name(self) -> str:
        return self.play.__name__.replace("_", "-")


def on_small_guest(play: Callable[[SmallSite], None]) -> Scenario:
    return Scenario(functools.update_wrapper(lambda site: play(SmallSite(site)), play), {})


ONE = {"one-control-plane": ["cp-1", "wk-1"]}
TWO = {"two-control-planes": ["cp-1", "cp-2", "wk-1"]}
THREE = {"three-control-planes": ["cp-1", "cp-2", "cp-3", "wk-1"]}

CLUSTER_SCENARIOS = [
    Scenario(first_day.bring_up, {BARE: ["cp-1", "wk-1"]}, makes="one-control-plane"),
    Scenario(first_day.converged, ONE),
    Scenario(first_day.prepare, {BARE: ["cp-1"]}, makes=PREPARED),
    Scenario(first_day.add_worker, ONE | {PREPARED: ["wk-2"]}),
    Scenario(first_day.unreachable, ONE | {PREPARED: ["cp-2"]}),
    Scenario(first_day.reboot, ONE),
    Scenario(first_day.two_control_planes, ONE | {PREPARED: ["cp-2"]}, makes="two-control-planes"),
    Scenario(first_day.three_control_planes, ONE | {PREPARED: ["cp-2", "cp-3"]}, makes="three-control-planes"),
    Scenario(recovery.remove_control_plane, TWO),
    # It takes the prepared disk later.
    Scenario(recovery.replace_control_plane, THREE | {PREPARED: []}),
    Scenario(recovery.restore, TWO),
    Scenario(recovery.rejoin, ONE),
    Scenario(rollouts.changed_settings, ONE),
    Scenario(rollouts.upgrade, ONE),
    Scenario(rollouts.upgrade_three, THREE),
    Scenario(recovery.rollback, ONE),
    Scenario(rollouts.blocked_drain, ONE),
    Scenario(rollouts.rolling_reboot, ONE),
    Scenario(rollouts.renew_certs, ONE),
    Scenario(power.power, ONE),
    Scenario(recovery.restore_onto_wiped, ONE | {PREPARED: []}),
    Scenario(recovery.reset, ONE),
    Scenario(recovery.uninstall, ONE | {BARE: ["wk-2"]}),
    Scenario(first_day.killed, {PREPARED: ["cp-2", "wk-2"]}),
    Scenario(first_day.other_cni, {PREPARED: ["cp-2", "wk-2"]}),
    Scenario(subnets.two_subnets, {PREPARED: ["cp-2", "cp-3", "wk-2"]}),
    Scenario(external_etcd.external_etcd, {PREPARED: ["cp-2"]}),
    Scenario(first_day.adopt, {"by-hand": ["cp-3"]}),
    Scenario(nixos.nixos, {PREPARED: ["cp-1"]}),
    Scenario(system_operations, {BARE: ["wk-1"]}),
    Scenario(dnf, {BARE: ["wk-1"]}),
    Scenario(tailscale.tailscale, {BARE: ["wk-1"]}),
    Scenario(roles.roles, {BARE: ["cp-1", "wk-1"]}),
]
SMALL_SCENARIOS = [on_small_guest(selinux.selinux), on_small_guest(power_cuts.power_cuts)]
BY_HAND = Scenario(first_day.by_hand, {BARE: ["cp-3"]}, makes="by-hand")
MAKERS = {each.makes: each for each in [*CLUSTER_SCENARIOS, BY_HAND] if each.makes}
