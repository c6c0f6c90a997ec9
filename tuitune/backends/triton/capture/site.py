"""A call site of an autotuned kernel. It works out what Triton would launch there with a given configuration."""

from __future__ import annotations

import copy
import importlib
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tuitune.backends.triton.call import ALIGNMENT_BYTES, Call, Pointer, is_descriptor, map_items
from tuitune.backends.triton.configs import CONFIG_KEYWORDS, NONE, PRE_HOOK, as_value

torch: Any = importlib.import_module("torch")
triton: Any = importlib.import_module("triton")
_DispatchMode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode


class RefusedError(Exception):
    """A study cannot reproduce this call. The message is worded to follow the kernel's name."""


def tensor_in(value: Any) -> Any:
    """The value if it is a tensor, or the tensor behind a descriptor or a wrapper. Otherwise None."""
    while is_descriptor(value) or isinstance(value, triton.TensorWrapper):
        value = value.base
    return value if isinstance(value, torch.Tensor) else None


def tensors_in(keywords: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in keywords.items():
        map_items(lambda path, item: found.setdefault(path, tensor_in(item)), name, value)
    return {name: tensor for name, tensor in found.items() if tensor is not None}


def memory_of(tensor: Any) -> int:
    """The address of the tensor's storage, which all views of one allocation share."""
    return int(tensor.untyped_storage().data_ptr())


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: each.default for name, each in parameters.items() if each.default is not each.empty}


@dataclass
class Site:
    # What the program passed, all by name, and how many of them by position.
    keywords: dict[str, Any]
    positional_count: int
    grid: Any
    # The kernel's parameters in order, and their defaults.
    names: list[str]
    defaults: dict[str, Any]
    # The functions of each `triton.heuristics` under the autotuner, outermost first.
    heuristics: list[dict[str, Callable[..., Any]]]
    pre_run_hooks: list[Callable[..., Any]]
    early_config_prune: Callable[..., Any] | None
    configs: list[Any]
    # The configurations' hooks, under their names in the study.
    hooks: dict[str, Callable[..., Any]]

    @property
    def computed_names(self) -> list[str]:
        return [name for values in self.heuristics for name in values]

    def config_of(self, params: Mapping[str, Any]) -> Any:
        if (hook := params.get(PRE_HOOK, NONE)) not in (NONE, *self.hooks):
            raise RefusedError(f"has no pre_hook {hook}")
        values = {name: as_value(value) for name, value in params.items()}
        own = {name: values.pop(name) for name in CONFIG_KEYWORDS if name in values}
        return triton.Config(values, **{**own, PRE_HOOK: self.hooks.get(hook)})

    def allows(self, config: Any) -> bool:
        if self.early_config_prune is None:
            return True
        positional, named = self._as_passed()
        # Copies, since some such functions change what they are given.
        offered = [copy.copy(each) for each in (*self.configs, config)]
        return config in self.early_config_prune(offered, positional, grid=self.grid, warmup=False, **named)

    def call_with(self, config: Any) -> Call:
        """The call that Triton would make with this configuration. Hooks run, but their writes are only recorded."""
        settings = config.all_kwargs()
        if conflicts := settings.keys() & self.keywords.keys():
            raise RefusedError(f"gets '{min(conflicts)}' both from its caller and from a configuration")
        positional, named = self._as_passed()
        named |= {"grid": self.grid, "warmup": False, **settings}
        with _Writes(self) as writes:
            if config.pre_hook:
                config.pre_hook({**positional, **named})
            for name, heuristic in (pair for values in self.heuristics for pair in values.items()):
                named[name] = heuristic({**positional, **named})
            del named["grid"], named["warmup"]
            for hook in self.pre_run_hooks:
                hook(*positional.values(), **named)
            given = {**positional, **named}
            bound = {name: value for name, value in {**self.defaults, **given}.items() if name in self.names}
            sizes = [operator.index(size) for size in (self.grid(bound) if callable(self.grid) else self.grid)]
        keywords = {name: map_items(self._without_memory, name, value) for name, value in given.items()}
        return Call(keywords, [*sizes, 1, 1][:3], writes.fills)

    @staticmethod
    def footprint(call: Call) -> str:
        """A form for comparing calls across processes. Functions and objects count by type, since addresses differ."""

        def plain(name: str, value: Any) -> Any:
            is_plain = isinstance(value, (int, float, str, Pointer, triton.language.dtype)) or is_descriptor(value)
            return value if is_plain else type(value).__name__

        keywords = {name: map_items(plain, name, value) for name, value in sorted(call.keywords.items())}
        return repr((keywords, call.grid, call.fills))

    def place_of(self, tensor: Any) -> tuple[str, int] | None:
        """The argument whose memory it shares, and its distance in bytes from the start of that."""
        distances = [
            (name, tensor.data_ptr() - own.data_ptr())
            for name, own in tensors_in(self.keywords).items()
            if memory_of(own) == memory_of(tensor)
        ]
        # Prefer the nearest argument that starts at or before the tensor.
        return min(distances, key=lambda pair: (pair[1] < 0, abs(pair[1])), default=None)

    def _as_passed(self) -> tuple[dict[str, Any], dict[str, Any]]:
        pairs = list(self.keywords.items())
        return dict(pairs[: self.positional_count]), dict(pairs[self.positional_count :])

    def _without_memory(self, name: str, value: Any) -> Any:
        if is_descriptor(value):
            value = copy.copy(value)
            value.base = self._without_memory(name, value.base)
            for field in ("shape", "strides", "block_shape"):
                setattr(value, field, [operator.index(size) for size in getattr(value, field)])
            return value
        if (tensor := tensor_in(value)) is None:
            return value
        # Use the argument's own name if it has one, since a harness may separate arrays that shared memory.
        is_passed = tensors_in(self.keywords).get(name) is tensor
        if not (place := (name, 0) if is_passed else self.place_of(tensor)):
            raise RefusedError(f"gets the tensor '{name}' from a heuristic or a hook, and not from its caller")
        return Pointer(*place, str(value.dtype).rpartition(".")[2], tensor.data_ptr() % ALIGNMENT_BYTES)


class _Writes(_DispatchMode):  # type: ignore[misc]
    """Notes what a hook would write to the kernel's tensors, in place of writing it."""

    def __init__(self, site: Site) -> None:
        super().__init__()
        self._site = site
        self.fills: list[dict[str, Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """To skip Dynamo, PyTorch would import it, which takes seconds."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for tensor in _written_by(operation, args, kwargs or {}):
            if tensor.numel() and (place := self._site.place_of(tensor)):
                self.fills.append(_fill(operation.overloadpacket.__name__, tensor, args[1:], *place))
                return tensor
        return operation(*args, **(kwargs or {}))


def _written_by(operation: Any, args: Any, kwargs: Mapping[str, Any]) -> Iterator[Any]:
    parameters = operation._schema.arguments
    given = {**dict(zip((each.name for each in parameters), args)), **kwargs}
    for parameter in parameters:
        if parameter.alias_info and parameter.alias_info.is_write and given.get(parameter.name) is not None:
            value = given[parameter.name]
            yield from value if isinstance(value, (list, tuple)) else [value]


def _fill(operation: str, tensor: Any, operands: Any, array: str, offset_bytes: int) -> dict[str, Any]:
    refusal = f"has a hook that changes '{array}' before each launch"
    if operation not in ("zero_", "fill_"):
        raise RefusedError(f"{refusal}, with {operation}(). Only zero_() and fill_() can be carried over")
    if not tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).is_contiguous():
        raise RefusedError(f"{refusal}, in a part that has gaps")
    item = torch.zeros(1, dtype=tensor.dtype, device=tensor.device)
    item_bytes = bytes((item.fill_(operands[0]) if operands else item).view(torch.uint8).tolist())
    # The driver repeats at most four bytes.
    repeated = [item_bytes[:size] for size in (1, 2, 4) if item_bytes[:size] * (len(item_bytes) // size) == item_bytes]
    if not repeated:
        raise RefusedError(f"{refusal}, to a 64-bit value other than zero")
    count = tensor.numel() * len(item_bytes) // len(repeated[0])
    return {"array": array, "offset_bytes": offset_bytes, "bytes": repeated[0].hex(), "count": count}


def site_of(autotuner: Any, args: Any, kwargs: Mapping[str, Any], grid: Any) -> tuple[Any, Site]:
    """Returns the @triton.jit function under the autotuner, and the call site."""
    kernel, heuristics = autotuner.fn, []
    while type(kernel) is triton.runtime.Heuristics:
        heuristics.append(kernel.values)
        kernel = kernel.fn
    if not inspect.isfunction(getattr(kernel, "fn", None)) or not hasattr(kernel, "pre_run_hooks"):
        raise RefusedError(f"has a {type(kernel).__name__} under its autotuner, where only triton.heuristics can be")
    parameters = inspect.signature(kernel.fn).parameters
    if len(args) > len(parameters) or any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
        raise RefusedError("takes a varying number of arguments")
    keywords, defaults = {**dict(zip(parameters, args)), **kwargs}, defaults_of(kernel.fn)
    hooks, prune = list(kernel.pre_run_hooks), autotuner.early_config_prune
    configs = list(autotuner.configs)
    return kernel, Site(keywords, len(args), grid, list(parameters), defaults, heuristics, hooks, prune, configs, {})
