"""A module's state: its evolved parameters, and every other array that its outputs can depend on.

`state_dict()` omits non-persistent buffers, and tensors and NumPy arrays that are ordinary attributes. All must be
saved too, because such an array (a random projection, for example) determines the outputs as the weights do.
"""

import collections
import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evobot.config.differences import ConfigDifference, find_differences, format_differences
from evobot.errors import InputError
from evobot.io.serialization import Arrays

_EXTRA_PREFIX = "extra:"  # marks an array that is not in `state_dict()`
_TORCH_ATTRIBUTES = {*vars(nn.Module())}
_MAX_CONTAINER_DEPTH = 4  # bounds the recursion, since a container may contain itself


def get_evolved_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters of `module` in chromosome order, excluding parameters with `requires_grad=False`."""
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def copy_module(module: nn.Module) -> nn.Module:
    """Return a deep copy of `module` in evaluation mode, without modifying `module`."""
    if not isinstance(module, nn.Module):
        raise InputError(f"controller: expected a torch.nn.Module, not {type(module).__name__}")
    non_leaf_tensors = [
        value for value in collect_attributes(module).values() if isinstance(value, Tensor) and value.grad_fn
    ]
    return copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in non_leaf_tensors}).eval()


def collect_attributes(module: nn.Module) -> dict[str, Any]:
    """Return every buffer and attribute of `module` and its submodules by path, with containers flattened."""
    attributes = {}

    def add_attribute(name: str, value: Any, depth: int) -> None:
        if not isinstance(value, dict | list | tuple | collections.deque):
            attributes[name] = value
        elif depth < _MAX_CONTAINER_DEPTH:
            for key, element in value.items() if isinstance(value, dict) else enumerate(value):
                add_attribute(f"{name}[{key!r}]", element, depth + 1)

    for path, submodule in module.named_modules():
        for key, value in (submodule._buffers | vars(submodule)).items():
            if key not in _TORCH_ATTRIBUTES:
                add_attribute(f"{path}.{key}".lstrip("."), value, 0)
    return attributes


def _get_state_dict_tensors(module: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in module.state_dict(keep_vars=True).items() if isinstance(value, Tensor)}


def _collect_arrays(module: nn.Module) -> dict[str, Any]:
    tensors = _get_state_dict_tensors(module)
    tensor_ids = set(map(id, tensors.values()))
    return tensors | {
        _EXTRA_PREFIX + name: value
        for name, value in collect_attributes(module).items()
        if is_array(value) and id(value) not in tensor_ids
    }


def is_array(value: object) -> bool:
    """Return whether `value` is a tensor, or a boolean, integer or floating-point NumPy array."""
    return isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")


def copy_to_numpy(value: Tensor | np.ndarray) -> np.ndarray:
    """Return a copy of `value` as a dense NumPy array. bfloat16 is converted to float32."""
    if isinstance(value, np.ndarray):
        return value.copy()
    return (value.float() if value.dtype == torch.bfloat16 else value).detach().cpu().to_dense().numpy().copy()


def read_state(module: nn.Module, include_extras: bool = True) -> Arrays:
    """Return a copy of every array in `module` by name, or only its `state_dict()` if `include_extras` is false."""
    arrays = _collect_arrays(module) if include_extras else _get_state_dict_tensors(module)
    return {name: copy_to_numpy(value) for name, value in arrays.items()}


def find_shape_differences(module: nn.Module, state: Arrays) -> list[ConfigDifference]:
    """Return a difference for each array that `state` or `module` lacks, or whose shapes differ.

    An array outside `state_dict()` is compared only if present in both, as a module may add attributes at run time.
    """
    module_state = read_state(module)
    common_names = state.keys() & module_state.keys()
    names = [name for name in state | module_state if not name.startswith(_EXTRA_PREFIX) or name in common_names]
    stored_shapes = {name: list(state[name].shape) for name in names if name in state}
    module_shapes = {name: list(module_state[name].shape) for name in names if name in module_state}
    return find_differences(stored_shapes, module_shapes)


def write_state(module: nn.Module, state: Arrays) -> nn.Module:
    """Copy `state`, a result of `read_state`, into `module`, and return `module`.

    Raises:
        InputError: The shapes in `state` and `module` differ.
    """
    if differences := find_shape_differences(module, state):
        raise InputError(f"controller: its shapes do not match the model's weights: {format_differences(differences)}")
    targets = _collect_arrays(module)
    with torch.no_grad():
        for name in state.keys() & targets.keys():
            if isinstance(target := targets[name], np.ndarray):
                target[...] = state[name]
            elif not np.array_equal(copy_to_numpy(target), state[name]):  # an expanded tensor is not writable
                values = torch.tensor(state[name])
                target.copy_(values.to_sparse(layout=target.layout) if target.layout != torch.strided else values)
    return module
