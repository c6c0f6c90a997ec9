"""A stand-in for the Neuron SDK, with the interfaces that its public source and docs show. It is not NKI.

A kernel is traced into a list of instructions, which is its "NEFF", and the "core" runs them with NumPy.
STANDIN_NKI_RELEASE picks the compiler's interface: 0.3.0, a later one, or 0.2.0, which lacks a part.
"""

import dataclasses
import json
import os
import pickle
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

_program = None


def _module(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    setattr(sys.modules[parent], child, module)


@dataclasses.dataclass
class Kernel:
    func: object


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


def compile_to_bir(kernel_func, frontend, inputs, compile_opts):
    global _program
    assert "NEURON_RT_VISIBLE_CORES" not in os.environ, "a compiler must hold no core"
    _program = {"tensors": [], "code": [], "macs": 0, "flags": compile_opts.neuronx_cc_args}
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
            Path(ntff_name).write_text(json.dumps({"model": {"total_time": 1e-3, "dma_active_time": 4e-4}}))
        return {"output_0": SpikeTensor.from_numpy(memory[self.program["output"]])}

    def benchmark(self, inputs, outputs=None, warmup_iter=5, benchmark_iter=5, mode="device"):
        return SimpleNamespace(mean_ms=REPORTED_CALL_MS if mode == "device" else 1e3)


_module("nki.language", ndarray=ndarray, float32=np.float32, sbuf="sbuf", psum="psum", shared_hbm="shared_hbm")
_module("nki.isa", dma_copy=dma_copy, tensor_copy=tensor_copy, nc_matmul=nc_matmul)
sys.modules["nki.isa"].memset = lambda dst, value: _emit("set", dst, value)
sys.modules["nki.isa"].tensor_scalar = lambda dst, data, op0, operand0: _emit(op0, dst, data, operand0)
sys.modules["nki.language"].multiply = "scale"
_module("nki.runtime", SpikeModel=SpikeModel, SpikeTensor=SpikeTensor)
_module("nki.framework")
_module("nki.framework.kernel", Kernel=Kernel)
_module("nki.compiler")
_module("nki.compiler.frontend", TracerFrontend=object)
if __version__ == "0.3.0":
    _early = {"CompileOptions": CompileOptions, "compile_bir_to_neff": _early_bir_to_neff}
    _module("nki.compiler.driver", compile_to_bir=compile_to_bir, **_early)
else:
    _module("nki.compiler.ncc_driver", CompileOptions=CompileOptions, compile_bir_to_neff=compile_bir_to_neff)
    if __version__ != "0.2.0":
        _module("nki.compiler.driver", compile_to_bir=compile_to_bir)
