"""Recording facts such as the CPU model for each host, and warning when devices or toolchains differ."""

from tuitune.engine.slots.devices import cores_of
from tuitune.model.events import SlotInfo

# These facts may differ between runners without making their times incomparable.
HARMLESS_FACTS = ("cores", "isolation", "system", "tuitune")
_COMPILERS = "/compile"


def owner_of(info: SlotInfo) -> str:
    """Returns the prefix of a slot's keys in the recorded facts. A host's compile slots share one, and a toolchain."""
    if not info.host:
        return ""
    return f"{info.host}{_COMPILERS}: " if info.lane == "compile" else f"{info.name}: "


def unlikeness(info: SlotInfo, facts: dict[str, str], known: dict[str, str]) -> str:
    """Returns a warning if the run has used a device or toolchain that differs from this slot's, on any host."""
    compiles = info.lane == "compile"
    # The CPU model does not matter on a host that only compiles, or only drives an accelerator.
    times_on_cpu = not compiles and (not info.host or bool(cores_of(info.name.rpartition("/")[2])))
    ignored = ("host", "built on", *HARMLESS_FACTS, *([] if times_on_cpu else ["cpu"]))
    own = owner_of(info).removesuffix(": ")
    for recorded, theirs in known.items():
        other, _, key = recorded.rpartition(": ")
        same_lane = not other or other.endswith(_COMPILERS) == compiles
        if other != own and same_lane and key not in ignored and facts.get(key, theirs) != theirs:
            here, there = (each.removesuffix(_COMPILERS) or "the runner's machine" for each in (own, other))
            advice = (
                "A candidate's time may depend on which host built it."
                if compiles
                else "Compare rows within a device; the finals run on one."
            )
            things = "toolchains" if compiles else "devices"
            return f"Unlike {things}: the {key} is {facts[key]} on {here}, and {theirs} on {there}. {advice}"
    return ""
