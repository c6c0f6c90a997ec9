"""Writing a call to its kernel's folder: the tensors' memory as it is, and the rest as pickles."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import importlib
import io
import operator
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType
from typing import Any

from tuitune.backends.triton.call import ALIGNMENT_BYTES, map_items
from tuitune.backends.triton.capture.functions import is_installed, is_jit, reduce_jit
from tuitune.backends.triton.capture.site import RefusedError, memory_of, tensor_in, tensors_in, torch, triton
from tuitune.backends.triton.recorded import CALLS_FOLDER, map_file, write_privately

# No index or count of a real problem is this large, and nearly every address is.
_LEAST_ADDRESS = 2**32
_cloudpickle: Any = importlib.import_module("cloudpickle")


def bytes_behind(tensor: Any) -> Any:
    """The bytes of the whole allocation that the tensor is a view of."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage()).cpu().numpy()


def refuse_odd_tensors(keywords: Mapping[str, Any], kernel_source: str) -> None:
    def refuse_foreign(name: str, value: Any) -> None:
        if (tensor := tensor_in(value)) is None and hasattr(getattr(value, "base", value), "data_ptr"):
            raise RefusedError(f"gets a {type(value).__name__} as '{name}', which is no tensor of PyTorch's")
        if tensor is not None and (
            tensor.is_meta or type(tensor).__torch_dispatch__ != torch.Tensor.__torch_dispatch__
        ):
            raise RefusedError(f"gets a tensor with no memory of its own as '{name}'")
        if tensor is not None and not tensor.is_cpu and not (tensor.is_cuda and torch.version.cuda):
            raise RefusedError("runs on a GPU that is not NVIDIA's, for which the 'triton' back end cannot build")
        if tensor is None and type(value) is int and value >= _LEAST_ADDRESS:
            numbers[name] = torch.tensor([min(value, 2**63 - 1)])

    numbers: dict[str, Any] = {}
    for name, value in keywords.items():
        map_items(refuse_foreign, name, value)
    least = 1 if "pointer_type" in kernel_source else _LEAST_ADDRESS
    for name, tensor in tensors_in(keywords).items():
        if tensor.dtype in (torch.int64, torch.uint64):
            numbers[name] = tensor.detach().view(torch.int64)
    large = {name: values[values >= least].cpu() for name, values in numbers.items()}
    if any(values.numel() for values in large.values()):
        for start, end in _allocations():
            for name, values in large.items():
                if ((values >= start) & (values < end)).any():
                    raise RefusedError(f"gets other tensors' addresses in '{name}', which mean nothing in a later run")


def _allocations() -> set[tuple[int, int]]:
    found = set()
    for each in gc.get_objects():
        if type(each) in (torch.Tensor, torch.nn.Parameter):
            # A sparse tensor has no storage.
            with contextlib.suppress(RuntimeError):
                found.add((memory_of(each), memory_of(each) + each.untyped_storage().nbytes()))
    return found


class CallFiles:
    def __init__(self, study_dir: Path) -> None:
        self._study_dir = study_dir
        # The files that hold the tensors' memory, and for each storage address the index of its file.
        self.memories: list[str] = []
        self._places: dict[int, int] = {}
        # As paths from the study's folder.
        self.sources: dict[str, None] = {}

    def store_arguments(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Stores the tensors, and describes the arguments for `Recorded`. Types and functions are left out."""
        described = {name: map_items(self._describe, name, value) for name, value in keywords.items()}
        return {name: each for name, each in described.items() if each is not None or keywords[name] is None}

    def path_from_study(self, file: str) -> str:
        """A path relative to the study, so that the project can move together with its studies."""
        return file if is_installed(file) else os.path.relpath(file, self._study_dir)

    def pickled(self, value: Any, own_modules: Iterable[str]) -> bytes:
        """The functions and classes of `own_modules` go by value, since importing those may run the program."""
        file = io.BytesIO()
        with _by_value(own_modules):
            _Pickler(file, self).dump(value)
        return file.getvalue()

    def name_source(self, file: str) -> str:
        self.sources[name := self.path_from_study(file)] = None
        return name

    def memory_file(self, tensor: Any) -> str | None:
        place = self._places.get(memory_of(tensor))
        return None if place is None else self.memories[place]

    def _describe(self, name: str, value: Any) -> Any:
        if (tensor := tensor_in(value)) is None:
            value = value.value if isinstance(value, triton.language.constexpr) else value
            return value if type(value) in (bool, int, float, str) else None
        if (address := memory_of(tensor)) not in self._places:
            self._places[address] = len(self.memories)
            self.memories.append(self._store_memory(tensor))
        return {
            "memory": self._places[address],
            "offset_bytes": _offset_bytes(tensor),
            "dtype": str(tensor.dtype).rpartition(".")[2],
            "shape": list(tensor.shape),
            "strides_bytes": [stride * tensor.element_size() for stride in tensor.stride()],
        }

    def _store_memory(self, tensor: Any) -> str:
        """Writes a tensor's storage to a file named by its hash, so that shared weights are stored once."""
        contents = bytes_behind(tensor)
        # Padding keeps the storage's alignment when the file is mapped, and an empty file cannot be mapped.
        lead = bytes(memory_of(tensor) % ALIGNMENT_BYTES if contents.size else 1)
        digest = hashlib.sha256(lead)
        digest.update(contents)
        path = self._study_dir / CALLS_FOLDER / f"{digest.hexdigest()[:24]}.bin"
        if not path.exists():
            write_privately(path.with_suffix(".part"), lead, contents)
            path.with_suffix(".part").replace(path)
        return path.name


def _offset_bytes(tensor: Any) -> int:
    return memory_of(tensor) % ALIGNMENT_BYTES + tensor.data_ptr() - memory_of(tensor) if tensor.numel() else 0


@contextlib.contextmanager
def _by_value(names: Iterable[str]) -> Iterator[None]:
    with contextlib.ExitStack() as registered:
        for name in set(names) - _cloudpickle.list_registry_pickle_by_value():
            if name in sys.modules and sys.modules[name].__name__ == name:
                _cloudpickle.register_pickle_by_value(sys.modules[name])
                registered.callback(_cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


class _Memory:
    """Pickle keeps one of these for all the views of an allocation."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name

    def __reduce__(self) -> tuple[Any, ...]:
        return load_memory, (self._file_name,)


class _Pickler(_cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, files: CallFiles) -> None:
        super().__init__(file)
        self._files = files
        self._memories: dict[int, _Memory] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._reduce_tensor(value)
        function = value.fn if is_jit(value) else value
        # The interpreter wraps and swaps Triton's own functions, so pickle would not find them under their names.
        if isinstance(function, FunctionType) and _is_tritons(function):
            return find_by_name, (function.__module__, function.__qualname__)
        if is_jit(value):
            return reduce_jit(value, self._files.name_source)
        return super().reducer_override(value)

    def _reduce_tensor(self, tensor: Any) -> tuple[Any, ...]:
        """Pickles a tensor. One that is not an argument keeps only its shape, which is enough for most grids."""
        memory = None
        if tensor.numel() and (file_name := self._files.memory_file(tensor)):
            memory = self._memories.setdefault(memory_of(tensor), _Memory(file_name))
        offset = _offset_bytes(tensor) // tensor.element_size()
        return load_tensor, (memory, tensor.dtype, offset, tuple(tensor.shape), tensor.stride())


def _is_tritons(function: FunctionType) -> bool:
    return (function.__module__ or "").startswith("triton.") and "<" not in function.__qualname__


def find_by_name(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


def load_memory(file_name: str) -> Any:
    return torch.frombuffer(map_file(Path(CALLS_FOLDER, file_name)), dtype=torch.uint8).untyped_storage()


def load_tensor(memory: Any, dtype: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    if memory is None:
        return torch.empty_strided(shape, strides, dtype=dtype, device="meta")
    return torch.empty(0, dtype=dtype).set_(memory, offset, shape, strides)
