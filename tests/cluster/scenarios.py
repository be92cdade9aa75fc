"""What Garboard must do on real machines. The order lets each scenario use the cluster of the one before."""

from collections.abc import Callable

from . import first_day, nixos, power, power_cuts, recovery, rollouts, selinux, tailscale
from .site import Site
from .small import SmallSite

ORDER = [
    first_day.bring_up,
    first_day.converged,
    first_day.add_worker,
    first_day.unreachable,
    first_day.reboot,
    first_day.three_control_planes,
    recovery.replace_control_plane,
    recovery.restore,
    rollouts.upgrade,
    rollouts.blocked_drain,
    rollouts.rolling_reboot,
    rollouts.renew_certs,
    power.power,
    recovery.restore_onto_wiped,
    recovery.reset,
    recovery.uninstall,
    first_day.killed,
    first_day.other_cni,
    first_day.adopt,
    nixos.nixos,
    tailscale.tailscale,
]
SCENARIOS: dict[str, Callable[[Site], None]] = {each.__name__.replace("_", "-"): each for each in ORDER}
SMALL_SCENARIOS: dict[str, Callable[[SmallSite], None]] = {
    "selinux": selinux.selinux,
    "power-cuts": power_cuts.power_cuts,
}
