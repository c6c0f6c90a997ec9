"""Which hosts may work together: a binary runs only on the kind of machine that built it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tuitune.engine.cluster.messages import Offer
from tuitune.engine.slots.devices import cores_of
from tuitune.workers.jobs import Recipe

# Back ends whose options state the target CPU. With any other, we cannot tell which CPU features a build needs.
_BACKENDS_WITH_PLAIN_TARGET = ("c",)


@dataclass(frozen=True)
class MachineKind:
    builds: bool = False
    by_cpu: bool = False
    kind: str | None = None

    def kind_of(self, offer: Offer) -> str:
        return "any" if not self.builds else f"{offer.platform}, {offer.cpu}" if self.by_cpu else offer.platform

    def admits(self, offer: Offer) -> bool:
        return self.kind_of(offer) == self.kind


def choose_kind(offers: Sequence[Offer], recipe: Recipe, names_native: bool, earlier: MachineKind) -> MachineKind:
    """Picks the one kind of machine to use, since times from different kinds are not comparable.

    The earlier choice is kept as long as it can still do the work.
    """
    times_on_cpu = any(cores_of(device) for offer in offers for device in offer.devices)
    by_cpu = names_native or (times_on_cpu and recipe.backend not in _BACKENDS_WITH_PLAIN_TARGET)
    rule = MachineKind(recipe.builds, by_cpu)

    def merit(kind: str) -> tuple[bool, bool, bool, int]:
        alike = [offer for offer in offers if rule.kind_of(offer) == kind]
        compiles, devices = any(each.compile_jobs for each in alike), sum(len(each.devices) for each in alike)
        return compiles and devices > 0, compiles, kind == earlier.kind, devices

    return MachineKind(recipe.builds, by_cpu, max(map(rule.kind_of, offers), key=merit, default=earlier.kind))
