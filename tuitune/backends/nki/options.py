"""A study's [nki] table, and what to tell a user whose interpreter lacks the SDK."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

SDK_ADVICE = (
    "It needs Neuron SDK 2.29 (NKI 0.3.0) or later, installed as AWS's Neuron setup guide says: "
    "the packages of those names on PyPI are empty. Name the SDK's interpreter in"
)


@dataclass
class NkiOptions:
    # The Python file.
    source: str
    # Its @nki.jit kernel.
    function: str
    # The instance family.
    target: Literal["trn1", "inf2", "trn2", "trn3"] = "trn2"
    # The number of physical cores in a logical core.
    lnc: Literal[1, 2] = 1
    # Flags for neuronx-cc.
    flags: list[str] = field(default_factory=list)
    # An expression for one call's operations, for the MFU. Without it, the compiler's own count.
    flops: str = ""
    # Profile each candidate after its timing.
    profile: bool = True
    # Globs of further files that the kernel reads. The modules that it imports are known.
    inputs: list[str] = field(default_factory=list)
