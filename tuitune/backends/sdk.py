"""What the vendors' toolchains have in common: how they are installed, and how they are given a device."""

from __future__ import annotations

import importlib
import importlib.util
import os
import shlex
import sys
from typing import Any

from tuitune.backends import UnavailableError
from tuitune.workers.child.user_code import summarise

# The extras of pyproject.toml. A lane's own interpreter needs these packages, and not tuitune.
PACKAGES = {
    "iree": ("iree-base-compiler~=3.14.0", "iree-base-runtime~=3.14.0", "ml_dtypes", "onnx"),
    "tvm": ("apache-tvm==0.27.0.post1", "apache-tvm-ffi==0.1.14.post1", "ml_dtypes"),
    "cuda": ("cuda-bindings>=12.6", "ml_dtypes"),
    "triton": ("triton>=3.6,<3.10", "cuda-bindings>=12.6", "ml_dtypes"),
}
DEVICE_VARIABLES = {"cuda": "CUDA_VISIBLE_DEVICES", "hip": "HIP_VISIBLE_DEVICES", "rocm": "HIP_VISIBLE_DEVICES"}


def first_visible(variable: str | None) -> tuple[str]:
    """The default device. A user or a scheduler that has set the variable has ruled out the others."""
    listed = os.environ.get(variable, "0") if variable else "0"
    return (listed.partition(",")[0].strip() or "none",)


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
