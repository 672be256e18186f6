"""Trains a Transformer on several ranks, with a choice of framework. For example:

torchrun --nproc-per-node=4 train_language_model.py --framework=fsdp --model=moe
mpiexec -n 4 python train_language_model.py --framework=horovod
"""

from __future__ import annotations

import argparse

import torch
from frameworks import FRAMEWORKS, Framework
from language_model import EXPERTS_PER_TOKEN, HEAD_WIDTH, LanguageModel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--framework", choices=FRAMEWORKS, default="ddp")
    parser.add_argument("--model", choices=["dense", "moe"], default="dense")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--experts", type=int, default=8, help="in each layer of moe")
    parser.add_argument("--vocabulary", type=int, default=32768)
    parser.add_argument("--sequence-length", type=int, default=1024)
    parser.add_argument("--sequences", type=int, default=32768, help="in an epoch")
    parser.add_argument("--batch-size", type=int, default=8, help="of each rank")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--lr", type=float, default=3e-4)
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    if options.width > HEAD_WIDTH and options.width % HEAD_WIDTH:
        parser.error(f"--width must be a multiple of {HEAD_WIDTH}")
    if options.model == "moe" and options.experts < EXPERTS_PER_TOKEN:
        parser.error(f"--experts must be at least {EXPERTS_PER_TOKEN}")
    return options


def make_data(options: argparse.Namespace) -> TensorDataset:
    """Put your own here. Random tokens cost the model just what real ones do."""
    shape = (options.sequences, options.sequence_length + 1)
    return TensorDataset(torch.randint(options.vocabulary, shape))


def train(options: argparse.Namespace, framework: Framework) -> None:
    # FSDP does not send rank 0's weights to the others, so all must draw the same.
    torch.manual_seed(0)
    data = make_data(options)
    sampler = DistributedSampler(data, num_replicas=framework.ranks, rank=framework.rank)
    loader = DataLoader(
        data, options.batch_size, sampler=sampler, drop_last=True, pin_memory=framework.device.type == "cuda"
    )
    if len(loader) == 0:
        raise SystemExit(
            f"{len(data)} sequences are fewer than one batch for each of {framework.ranks} ranks"
        )
    experts = options.experts if options.model == "moe" else 0
    step = framework.prepare(
        LanguageModel(options.vocabulary, options.sequence_length, options.layers, options.width, experts)
    )

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        total_loss = torch.zeros((), device=framework.device)
        for (tokens,) in loader:
            total_loss += step(tokens.to(framework.device, non_blocking=True)).detach()
        if framework.rank == 0:
            print(f"epoch {epoch}: loss {total_loss.item() / len(loader):.5f}")


def main() -> None:
    options = parse_options()
    framework = FRAMEWORKS[options.framework](options)
    # The model is gone before the process group is: a DDP model that outlives its Gloo group can deadlock.
    train(options, framework)
    framework.close()


if __name__ == "__main__":
    main()
