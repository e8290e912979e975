"""The processes that train together under torchrun. Alone, a process is a team of one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Item = TypeVar("Item")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """One process validates, prints and saves."""
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its sum over the team."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten().double() for tensor in tensors])
            dist.all_reduce(flat)
            for tensor, total in zip(
                tensors, flat.split([x.numel() for x in tensors]), strict=True
            ):
                tensor.copy_(total.view(tensor.shape))

    def follow(self, value: Item) -> Item:
        """The leader's value."""
        values: list[Any] = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        value = values[0]
        return value


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, dist.get_rank(), dist.get_world_size())
        # A process that exits straight after an exchange can abort: gloo's thread is still
        # handing its tensors back to Python.
        dist.barrier()
    finally:
        dist.destroy_process_group()
