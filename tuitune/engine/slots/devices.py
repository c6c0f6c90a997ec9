"""Parsing device names, and checking which devices this process is allowed to use."""

import os
import re
from collections.abc import Iterable, Mapping

from tuitune.backends.sdk import DEVICE_VARIABLES, granted_devices
from tuitune.model.errors import InputError

_CPU_DEVICE = re.compile(r"cpu(\d{1,6})(?:-(\d{1,6}))?")


def cores_of(device: str) -> range:
    """Returns the cores of a device such as `cpu3` or `cpu4-7`. An accelerator has none."""
    match = _CPU_DEVICE.fullmatch(device)
    if match and int(match[2] or match[1]) < int(match[1]):
        raise InputError(f"the device '{device}' has its cores in the wrong order")
    return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)


def within_grant(devices: Iterable[str], variable: str | None, environment: Mapping[str, str]) -> dict[str, str]:
    """Maps each accelerator to its value for `variable`, such as CUDA_VISIBLE_DEVICES.

    If the environment already restricts that variable, the names must be among the devices that it lists, or else
    indices into that list.
    """
    names = [device for device in devices if not cores_of(device)]
    granted = granted_devices(variable, environment)
    if granted is None or set(names) <= set(granted):
        return {name: name for name in names}
    by_place = {str(place): name for place, name in enumerate(granted)}
    if set(names) <= by_place.keys():
        return {name: by_place[name] for name in names}
    if not granted:
        raise InputError(f"{variable} leaves this process no device. Ask for one, or use --compile-only.")
    raise InputError(
        f"this process was given only {', '.join(granted)} as {variable}, so it cannot use {', '.join(names)}. "
        "Name those devices, or count them from 0."
    )


def require_granted(devices: Iterable[str]) -> None:
    """Checks a cluster worker's device numbers against the GPUs that it was given.

    The worker does not know yet which SDK its runs will use, so it is enough that the numbers suit one kind of GPU.
    """
    numbers, problems = [device for device in devices if device.isdecimal()], []
    for variable in dict.fromkeys(DEVICE_VARIABLES.values()):
        try:
            if granted_devices(variable, os.environ):
                within_grant(numbers, variable, os.environ)
                return
        except InputError as error:
            problems.append(error)
    if problems:
        raise problems[0]
