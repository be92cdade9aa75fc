"""What a scenario is given: a bed whose guests are in the states that it named."""

from argparse import Namespace

from . import states
from .bed import Bed, Guest, say
from .garboard import Environment
from .kubernetes import Cluster
from .qemu import wait_for

# States, each with the guests that start from it.
Start = dict[str, list[str]]


class Site:
    def __init__(self, bed: Bed, options: Namespace) -> None:
        self.bed = bed
        self.options = options
        self.version: str = options.versions[0]
        self.members: list[str] = []
        self.figures: list[str] = []

    def start(self, start: Start) -> None:
        """Returns when every guest answers, and a saved cluster's API server too."""
        for state, names in start.items():
            if state in (states.BARE, states.PREPARED):
                self.install(state, names)
            else:
                states.load(self.bed, state, names, states.recipe(self.version))
                self.members = names
        self.bed.resume(self.members)
        if names := [name for names in start.values() for name in names]:
            self.bed.start(*names)
        if self.members:
            cluster = self.cluster(self.members[0])
            wait_for("the saved cluster to answer", lambda: cluster.ready_nodes() == set(self.members), 600)

    def install(self, state: str, names: list[str]) -> None:
        """Ends these guests, and gives them bare or prepared disks."""
        if state == states.BARE:
            for guest in self.guests(names):
                guest.replace_disk(None)
        else:
            states.load(self.bed, state, names, states.recipe(self.version))

    def environment(self, name: str = states.ENVIRONMENT) -> Environment:
        return Environment(self.bed, name, self.options.garboard, self.options.module, self.version)

    def running(self) -> tuple[Environment, list[str]]:
        """The environment that made the saved cluster, with this bed's ports, and the cluster's nodes."""
        environment = self.environment()
        environment.write(self.members)
        return environment, self.members

    def cluster(self, name: str = "cp-1") -> Cluster:
        return Cluster(self.bed.guests[name], self.version)

    def guests(self, names: list[str]) -> list[Guest]:
        return [self.bed.guests[name] for name in names]

    def figure(self, text: str, meets_target: bool) -> None:
        self.figures.append(f"{text}: {'meets' if meets_target else 'MISSES'} its target")
        say(self.figures[-1])
