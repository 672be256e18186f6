"""Each way to train on several ranks, behind one interface. Only the one in use is imported."""

from __future__ import annotations

import abc
import os
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import torch
from language_model import LanguageModel
from torch import Tensor, distributed, nn

# Trains on a batch, and returns its loss.
Step = Callable[[Tensor], Tensor]


def take_device(local_rank: int) -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # A launcher shows a rank either all of the node's GPUs, or only its own.
    device = torch.device("cuda", local_rank if torch.cuda.device_count() > 1 else 0)
    torch.cuda.set_device(device)
    return device


class Framework(abc.ABC):
    """Making one joins the other ranks."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.bf16 = options.precision == "bf16"
        self.device, self.rank, self.ranks = self.join()

    def join(self) -> tuple[torch.device, int, int]:
        device = take_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        return device, distributed.get_rank(), distributed.get_world_size()

    @abc.abstractmethod
    def prepare(self, model: LanguageModel) -> Step: ...

    def close(self) -> None:
        distributed.destroy_process_group()

    def make_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        """The same in every framework, so that only the communication differs."""
        return torch.optim.AdamW(model.parameters(), self.options.lr, fused=self.device.type == "cuda")

    def plain_step(self, model: nn.Module, optimizer: torch.optim.Optimizer, autocast: bool) -> Step:
        def step(tokens: Tensor) -> Tensor:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=autocast):
                loss = model(tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss

        return step


class Ddp(Framework):
    def prepare(self, model: LanguageModel) -> Step:
        replica = nn.parallel.DistributedDataParallel(model.to(self.device), gradient_as_bucket_view=True)
        return self.plain_step(replica, self.make_optimizer(replica), autocast=self.bf16)


class Fsdp(Framework):
    def prepare(self, model: LanguageModel) -> Step:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(self.device.type, (self.ranks,))
        policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16 if self.bf16 else None)
        # Each part goes to the device as it is sharded, so the whole model never has to fit there.
        for part in (*model.blocks, model):
            fully_shard(part, mesh=mesh, mp_policy=policy)
        return self.plain_step(model, self.make_optimizer(model), autocast=False)


class DeepSpeed(Framework):
    def __init__(self, options: Namespace, zero_stage: int) -> None:
        super().__init__(options)
        self.zero_stage = zero_stage

    def prepare(self, model: LanguageModel) -> Step:
        import deepspeed

        if self.device.type == "cuda":
            # DeepSpeed takes this for the GPU's index, and refuses one that Open MPI's contradicts.
            os.environ["LOCAL_RANK"] = str(self.device.index)
            os.environ.pop("OMPI_COMM_WORLD_LOCAL_RANK", None)
        config = {
            "train_micro_batch_size_per_gpu": self.options.batch_size,
            "gradient_clipping": 0,
            "bf16": {"enabled": self.bf16},
            "zero_optimization": {"stage": self.zero_stage, "overlap_comm": self.device.type == "cuda"},
        }
        model.to(self.device)
        engine, *_ = deepspeed.initialize(model=model, optimizer=self.make_optimizer(model), config=config)

        def step(tokens: Tensor) -> Tensor:
            loss = engine(tokens)
            engine.backward(loss)
            engine.step()
            return loss

        return step


class Horovod(Framework):
    def join(self) -> tuple[torch.device, int, int]:
        import horovod.torch

        self.horovod = horovod.torch
        self.horovod.init()
        return take_device(self.horovod.local_rank()), self.horovod.rank(), self.horovod.size()

    def prepare(self, model: LanguageModel) -> Step:
        model.to(self.device)
        self.horovod.broadcast_parameters(model.state_dict(), root_rank=0)
        optimizer = self.horovod.DistributedOptimizer(self.make_optimizer(model), model.named_parameters())
        return self.plain_step(model, optimizer, autocast=self.bf16)

    def close(self) -> None:
        self.horovod.shutdown()


FRAMEWORKS: dict[str, Callable[[Namespace], Framework]] = {
    "ddp": Ddp,
    "fsdp": Fsdp,
    **{f"deepspeed-zero{stage}": partial(DeepSpeed, zero_stage=stage) for stage in (1, 2, 3)},
    "horovod": Horovod,
}
