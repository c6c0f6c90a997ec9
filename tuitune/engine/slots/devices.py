"""What a device's name says about it."""

import re

from tuitune.model.errors import InputError

_CPU_DEVICE = re.compile(r"cpu(\d{1,6})(?:-(\d{1,6}))?")


def cores_of(device: str) -> range:
    """The cores of `cpu3` or `cpu4-7`. An accelerator has none."""
    match = _CPU_DEVICE.fullmatch(device)
    if match and int(match[2] or match[1]) < int(match[1]):
        raise InputError(f"the device '{device}' has its cores in the wrong order")
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
