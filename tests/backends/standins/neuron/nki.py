"""A stand-in for the Neuron SDK, with the interfaces that its public source and docs show. It is not NKI.

A kernel is traced into a list of instructions, which is its "NEFF", and the "core" runs them with NumPy.
STANDIN_NKI_RELEASE picks the compiler's interface: 0.3.0, a later one, or 0.2.0, which lacks a part.
"""

import dataclasses
import json
import os
import pickle
import shlex
import sys
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

__version__ = os.environ.get("STANDIN_NKI_RELEASE", "0.3.0")
__path__ = []

# What one tensor may take of a partition.
LIMIT_BYTES = {"sbuf": 192 * 1024, "psum": 2 * 1024}
# A memset to one of these makes the core fail for good, or hang.
FAULT, HANG = 666, 777
REPORTED_CALL_MS = 0.25
# Shares are fractions, whatever their names say, and a negative figure is one that the profiler does not have.
PROFILE = {"total_time": 1e-3, "dma_active_time": 4e-4, "mfu_estimated_percent": 0.25, "mbu_estimated_percent": -1}
_RECORDED_OPTIONS = ("target", "lnc", "pipeline", "address_rotation", "enable_barrier_checker")

_program = None


def _module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, module)


class ParserFrontend:
    def __init__(self, enable_backend_opt=False):
        self.enable_backend_opt = enable_backend_opt


class TracerFrontend(ParserFrontend):
    pass


def resolve_frontend_cls():
    return TracerFrontend if os.environ.get("NKI_COMPILER_FRONTEND") == "tracer" else ParserFrontend


@dataclasses.dataclass(frozen=True)
class Kernel:
    func: object
    lnc: int = 1
    address_rotation: bool = True
    barrier_check: bool = False

    def __getitem__(self, lnc):
        return dataclasses.replace(self, lnc=lnc)

    def disable_address_rotation(self):
        return dataclasses.replace(self, address_rotation=False)

    def enable_core_barrier_checker(self):
        return dataclasses.replace(self, barrier_check=True)

    def _to_subclass(self, cls, **further):
        return cls(**vars(self) | further)


@dataclasses.dataclass(frozen=True)
class CompileKernel(Kernel):
    """What a call of a kernel goes through, and what decides how its users' binary is built."""

    target: object = None
    _enable_backend_opt: bool = False
    _frontend_cls: type = ParserFrontend

    def _compile_opts(self):
        target = self.target or os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"]
        own = {"address_rotation": self.address_rotation, "enable_barrier_checker": self.barrier_check}
        bare = CompileOptions(target, self.lnc, "kernel.neff", "", **own)
        return bare if self._enable_backend_opt else bare.disable_backend_optimizations()


jit = Kernel


@dataclasses.dataclass
class Tensor:
    number: int
    shape: tuple
    dtype: object
    buffer: str
    index: object = ...

    def __getitem__(self, index):
        return dataclasses.replace(self, shape=np.broadcast_to(0, self.shape)[index].shape, index=index)


def ndarray(shape, dtype, buffer):
    if np.prod(shape[1:]) * np.dtype(dtype).itemsize > LIMIT_BYTES.get(buffer, np.inf):
        _program["overflow"] = buffer
    _program["tensors"].append((shape, np.dtype(dtype)))
    return Tensor(len(_program["tensors"]) - 1, shape, dtype, buffer)


def _emit(name, *operands):
    plain = [(each.number, each.index) if isinstance(each, Tensor) else each for each in operands]
    _program["code"].append((name, *plain))


def dma_copy(dst, src):
    assert "psum" not in (dst.buffer, src.buffer), "dma_copy cannot reach PSUM"
    tensor_copy(dst, src)


def tensor_copy(dst, src):
    assert dst.shape == src.shape
    _emit("scale", dst, src, 1)


def nc_matmul(dst, stationary, moving, accumulate=None):
    assert (dst.buffer, stationary.buffer, moving.buffer) == ("psum", "sbuf", "sbuf")
    assert max(stationary.shape) <= 128 and moving.shape[1] <= 512
    _program["macs"] += int(np.prod(stationary.shape)) * moving.shape[1]
    _emit("matmul", dst, stationary, moving, accumulate)


@dataclasses.dataclass(frozen=True)
class CompileOptions:
    target: str
    lnc: int
    output_path: str
    artifacts_dir: str
    neuronx_cc_args: tuple = ()
    address_rotation: bool = True
    enable_barrier_checker: bool = False
    pipeline: str = "experimental"

    def disable_backend_optimizations(self):
        return dataclasses.replace(self, pipeline="production")


def compile_to_bir(kernel_func, frontend, inputs, compile_opts):
    global _program
    assert "NEURON_RT_VISIBLE_CORES" not in os.environ, "a compiler must hold no core"
    _program = {"tensors": [], "code": [], "macs": 0}
    _program["built"] = {
        **{name: getattr(compile_opts, name) for name in _RECORDED_OPTIONS},
        "frontend": type(frontend).__name__,
        "flags": [*compile_opts.neuronx_cc_args, *shlex.split(os.environ.get("NEURON_CC_FLAGS", ""))],
    }
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    tensors = {name: ndarray(array.shape, array.dtype, "shared_hbm") for name, array in arrays.items()}
    result = kernel_func.func(**{**inputs, **tensors})
    assert result.buffer == "shared_hbm"
    _program |= {"inputs": list(arrays), "output": result.number}
    specs = {
        "input_specs": [SimpleNamespace(name=name) for name in arrays],
        "output_specs": [SimpleNamespace(name="output_0", dtype=np.dtype(result.dtype).name)],
    }
    if __version__ != "0.3.0":
        return SimpleNamespace(descriptor=SimpleNamespace(**specs), mac_count=_program["macs"])
    names = {"argument_names": list(arrays), "output_names": ["output_0"], "input_output_aliases": {}}
    return SimpleNamespace(), SimpleNamespace(**specs, **names)


def compile_bir_to_neff(compile_opts, bir, input_arrays, argument_names, output_arg_names):
    if "overflow" in _program:
        os.write(2, f"INFO: 0 errors so far\nOut of memory in {_program['overflow']}\n".encode())
        raise RuntimeError("neuronx-cc failed with exit code 70")
    Path(compile_opts.output_path).write_bytes(pickle.dumps(_program))


def _early_bir_to_neff(*arguments, input_output_aliases):
    try:
        compile_bir_to_neff(*arguments)
    except RuntimeError as error:
        return SimpleNamespace(neuronx_cc_error=str(error))
    return SimpleNamespace(neuronx_cc_error=None)


class SpikeTensor:
    started = False

    @classmethod
    def from_numpy(cls, array, name=None, core_id=0):
        if not cls.started:
            if (core := os.environ["NEURON_RT_VISIBLE_CORES"]) not in ("0", "1"):
                raise RuntimeError("NRT Error NRT_FAILURE(1): Failed to initialize NRT")
            cls.started = True
            with Path(os.environ.get("STANDIN_NKI_STARTS", os.devnull)).open("a") as starts:
                print(core, file=starts)
        tensor = cls()
        tensor.numpy = array.copy().copy
        return tensor


class SpikeModel:
    faulted = False

    @classmethod
    def load_from_neff(cls, neff_path, name=None, core_id=0):
        model = cls()
        model.program = pickle.loads(Path(neff_path).read_bytes())
        model.input_tensors_info = dict.fromkeys(model.program["inputs"])
        return model

    def __call__(self, inputs, outputs=None, save_trace=False, ntff_name=None):
        memory = [np.full(shape, np.nan, dtype) for shape, dtype in self.program["tensors"]]
        memory[: len(inputs)] = [inputs[name].numpy() for name in self.program["inputs"]]

        def read(operand):
            return memory[operand[0]][operand[1]].astype(np.float32)

        for name, target, *rest in self.program["code"]:
            if name == "matmul":
                value = read(rest[0]).T @ read(rest[1]) + (read(target) if rest[2] else 0)
            elif name == "scale":
                value = read(rest[0]) * rest[1]
            else:
                value = rest[0]
                SpikeModel.faulted |= value == FAULT
                time.sleep(1000 * (value == HANG))
            memory[target[0]][target[1]] = value
        if SpikeModel.faulted:
            raise RuntimeError("NRT Error NRT_EXEC_HW_ERR(1200): Failed to execute model")
        if save_trace:
            Path(ntff_name).write_text(json.dumps({"model": PROFILE}))
        output = memory[self.program["output"]]
        # A runtime that allocates the outputs itself may know only the size of their items.
        return {
            "output_0": SpikeTensor.from_numpy(output.view("i1" if output.itemsize == 1 else f"V{output.itemsize}"))
        }

    def benchmark(self, inputs, outputs=None, warmup_iter=5, benchmark_iter=5, mode="device"):
        return SimpleNamespace(mean_ms=REPORTED_CALL_MS if mode == "device" else 1e3)


_module("nki.language", ndarray=ndarray, float32=np.float32, sbuf="sbuf", psum="psum", shared_hbm="shared_hbm")
_module("nki.isa", dma_copy=dma_copy, tensor_copy=tensor_copy, nc_matmul=nc_matmul)
sys.modules["nki.isa"].memset = lambda dst, value: _emit("set", dst, value)
sys.modules["nki.isa"].tensor_scalar = lambda dst, data, op0, operand0: _emit(op0, dst, data, operand0)
sys.modules["nki.language"].multiply = "scale"
_module("nki.runtime", SpikeModel=SpikeModel, SpikeTensor=SpikeTensor)
_module("nki.utils", get_binary_env_var=lambda name: os.environ.get(name) == "1")
_module("nki.framework")
_module("nki.framework.kernel", Kernel=Kernel)
_module("nki.framework.compiled", CompileKernel=CompileKernel)
_module("nki.compiler")
_module("nki.compiler.frontend", ParserFrontend=ParserFrontend, TracerFrontend=TracerFrontend)
if __version__ == "0.3.0":
    _early = {"CompileOptions": CompileOptions, "compile_bir_to_neff": _early_bir_to_neff}
    _module("nki.compiler.driver", compile_to_bir=compile_to_bir, **_early)
else:
    sys.modules["nki.compiler.frontend"].resolve_frontend_cls = resolve_frontend_cls
    _module("nki.compiler.ncc_driver", CompileOptions=CompileOptions, compile_bir_to_neff=compile_bir_to_neff)
    if __version__ != "0.2.0":
        _module("nki.compiler.driver", compile_to_bir=compile_to_bir)
