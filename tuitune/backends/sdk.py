"""What the vendors' toolchains have in common: how they are installed, and how they are given a device."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from tuitune.backends import UnavailableError
from tuitune.workers.child.user_code import summarise

# The extras of pyproject.toml. A lane's own interpreter needs these packages, and not tuitune.
PACKAGES = {
    "iree": ("iree-base-compiler~=3.14.0", "iree-base-runtime~=3.14.0", "ml_dtypes", "onnx"),
    "tvm": ("apache-tvm==0.27.0.post1", "apache-tvm-ffi==0.1.14.post1", "ml_dtypes"),
    "cuda": ("cuda-bindings>=12.6", "ml_dtypes"),
    "triton": ("triton>=3.6,<3.10", "cloudpickle>=3.0", "cuda-bindings>=12.6", "ml_dtypes"),
}
DEVICE_VARIABLES = {"cuda": "CUDA_VISIBLE_DEVICES", "hip": "HIP_VISIBLE_DEVICES", "rocm": "HIP_VISIBLE_DEVICES"}
_BOUNDING = re.compile(r"\w+_VISIBLE_(DEVICES|CORES)|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK")
# SLURM's variables use the node's GPU numbers even where a cgroup renumbers them, so they are tried last.
_OF_SLURM = ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS")
_FALLBACKS = {"CUDA_VISIBLE_DEVICES": _OF_SLURM, "HIP_VISIBLE_DEVICES": ("CUDA_VISIBLE_DEVICES", *_OF_SLURM)}


def first_visible(variable: str | None) -> tuple[str]:
    """The default device: the first of those that the user or a job scheduler has made visible."""
    granted = granted_devices(variable, os.environ)
    return ("0",) if granted is None else (granted[0] if granted else "none",)


def granted_devices(variable: str | None, environment: Mapping[str, str]) -> list[str] | None:
    """The devices that the user or a job scheduler allows us, as values of `variable`. None if there is no limit."""
    if not variable or not _BOUNDING.fullmatch(variable):
        return None
    if variable == "HIP_VISIBLE_DEVICES" and variable not in environment and "ROCR_VISIBLE_DEVICES" in environment:
        # HIP numbers from 0 the devices that ROCR_VISIBLE_DEVICES leaves visible.
        return [str(place) for place in range(len(_listed(environment["ROCR_VISIBLE_DEVICES"])))]
    names = (variable, *_FALLBACKS.get(variable, ()))
    return next((_listed(environment[name]) for name in names if name in environment), None)


def _listed(text: str) -> list[str]:
    devices: list[str] = []
    for entry in map(str.strip, text.split(",")):
        if span := re.fullmatch(r"(\d{1,4})-(\d{1,4})", entry):
            devices += map(str, range(int(span[1]), int(span[2]) + 1))
        elif entry in ("", "NoDevFiles") or entry.startswith("-"):
            # CUDA stops at the first invalid entry. Older SLURM gives "NoDevFiles" to a job with no GPU.
            break
        else:
            devices.append(entry)
    return devices


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:  # An SDK's import can raise anything.
        # An environment that uv made has no pip.
        installer = (
            [sys.executable, "-m", "pip", "install"]
            if importlib.util.find_spec("pip")
            else ["uv", "pip", "install", "--python", sys.executable]
        )
        raise UnavailableError(
            f"the '{extra}' back end cannot import its toolchain ({summarise(error)}). "
            f"Install it with: {shlex.join([*installer, *PACKAGES[extra]])}"
        ) from error
