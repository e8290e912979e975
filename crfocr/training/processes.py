"""The processes that train together under torchrun, or the one that trains alone."""

import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        """One process validates, prints and saves."""
        return self.rank == 0

    def shard[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.count]

    def all_reduce(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.count == 1:
            return
        flat = torch.cat([tensor.flatten().double() for tensor in tensors])
        dist.all_reduce(flat)
        totals = flat.split([tensor.numel() for tensor in tensors])
        for tensor, total in zip(tensors, totals, strict=True):
            tensor.copy_(total.view(tensor.shape))

    def broadcast[Item](self, value: Item) -> Item:
        """The value that the main process has."""
        values: list[Any] = [value]
        if self.count > 1:
            dist.broadcast_object_list(values)
        value = values[0]
        return value


@contextmanager
def joined(device: torch.device) -> Iterator[Processes]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The first optimizer would import this, and its default arguments would then keep the group
    # alive for good. Gloo's threads would outlive Python, which at times aborts the process.
    importlib.import_module("torch.distributed.nn")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, dist.get_rank(), dist.get_world_size())
        dist.barrier()  # no process hangs up while another still listens
    finally:
        dist.destroy_process_group()
