"""Lets one recursion run on torch tensors or on numpy arrays.

Small tables are faster in numpy, whose fixed cost for each operation is lower. The two share
operators, slices and most names, which `library` gives. The rest of this module is what differs.
"""

import math
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

type Array = Any
"""A torch tensor or a numpy array. Those of one call are all of one kind."""
_POOLED_ROWS = 512  # fewer do not repay the extra operations
_ONE_THREAD = 1 << 18  # multiplications; past them numpy starts threads, which slow torch's down


def library(table: Array) -> ModuleType:
    return np if isinstance(table, np.ndarray) else torch


def unwatched(table: Array) -> AbstractContextManager[object]:
    """Torch then keeps no records for autograd, and numpy does not warn of infinities."""
    return np.errstate(all="ignore") if isinstance(table, np.ndarray) else torch.inference_mode()


def as_tensor(table: Array) -> Tensor:
    return torch.from_numpy(table) if isinstance(table, np.ndarray) else table


def as_numpy(tensor: Tensor) -> Array:
    return tensor.detach().numpy()


def of_kind(tensor: Tensor, like: Array) -> Array:
    return as_numpy(tensor) if isinstance(like, np.ndarray) else tensor


def zeros(shape: tuple[int, ...], like: Array) -> Array:
    return library(like).zeros(shape, dtype=like.dtype, device=like.device)


def cast(table: Array, dtype: Any) -> Array:
    if table.dtype == dtype:
        return table
    return table.astype(dtype) if isinstance(table, np.ndarray) else table.to(dtype)


def contiguous(table: Array) -> Array:
    return np.ascontiguousarray(table) if isinstance(table, np.ndarray) else table.contiguous()


def take(table: Array, index: Array, axis: int = 0) -> Array:
    if isinstance(table, np.ndarray):
        return table.take(index, axis)
    return table.index_select(axis, index)


def put(table: Array, index: Array, values: Array) -> None:
    if isinstance(table, np.ndarray):
        table[index] = values
    else:
        table.index_copy_(0, index, values)


def add_at(table: Array, index: Array, values: Array) -> None:
    """table[index] += values, where an index may recur."""
    if isinstance(table, np.ndarray):
        np.add.at(table, index, values)
    else:
        table.index_add_(0, index, values.expand(len(index), *table.shape[1:]))


def split(table: Array, sizes: list[int]) -> list[Array]:
    """Views of so many rows each."""
    if isinstance(table, np.ndarray):
        parts, begin = [], 0
        for size in sizes:
            parts.append(table[begin : begin + size])
            begin += size
        return parts
    return list(table.split_with_sizes(sizes))


def product(left: Array, right: Array, out: Array = None) -> Array:
    """Of two matrices. Both libraries have `matmul`, and both are slower with it."""
    if not isinstance(left, np.ndarray):
        return torch.mm(left, right, out=out)
    if out is None and left.size * right.shape[1] > _ONE_THREAD:
        return torch.mm(as_tensor(left), as_tensor(right)).numpy()
    return left.dot(right, out)


def amax(table: Array, axis: int, out: Array = None) -> Array:
    if isinstance(table, np.ndarray):
        return np.maximum.reduce(table, axis, out=out)
    return torch.amax(table, axis, out=out)


def argmax(table: Array) -> Array:
    """Of each row."""
    if isinstance(table, np.ndarray):
        return table.argmax(1)
    if not (table.is_cpu and table.stride(0) == 1 and len(table) >= _POOLED_ROWS):
        return table.max(1).indices
    # Only pooling has a CPU kernel that finds the indices of many rows at once.
    channels_last = table.T.contiguous()[None, :, None].permute(0, 3, 1, 2)
    return functional.max_pool2d_with_indices(channels_last, (table.shape[1], 1))[1].flatten()


def at_least(table: Array, least: float) -> Array:
    return np.maximum(table, least) if isinstance(table, np.ndarray) else table.clamp(min=least)


def peaks(table: Array) -> Array:
    """The greatest of each row, as a column of finite constants that the rows can be shifted by."""
    values = table if isinstance(table, np.ndarray) else table.detach()
    return at_least(amax(values, 1), library(table).finfo(table.dtype).min)[:, None]


def exp_in_place(table: Array) -> Array:
    if isinstance(table, np.ndarray):
        return np.exp(table, out=table)
    return table.mul_(math.log2(math.e)).exp2_()  # several times as fast as exp
