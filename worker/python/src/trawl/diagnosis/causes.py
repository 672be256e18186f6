"""The causes of slow code: how a stack shows each, and how it is fixed."""

from __future__ import annotations

import re
from functools import lru_cache

from trawl.diagnosis.sampler import Frame

FIXES = {
    "anomaly_detection": "Turn anomaly detection off once you have finished debugging.",
    "saving": "Save less often, for example every few minutes.",
    "validation": "Validate less often, or on fewer batches.",
    "gpu_sync": "Keep the value in a tensor, and read it only every hundred steps or so.",
    "logging": "Log every hundred steps or so, and not at each one.",
    "slow_transform": "Do this work once before training, move it to the GPU, or give the loader more workers.",
    "slow_collate": "Build the batch with whole-tensor operations, or give the loader more workers.",
    "data_loading": "Give the loader more workers, or keep the data in a form that is quicker to read.",
    "python_loop": "Replace the loop over samples with one operation on the whole batch.",
    "empty_cache": "Remove the call, since PyTorch reuses its cached memory by itself.",
    "garbage_collection": "Remove the call, or make it once an epoch.",
    "data_parallel": "Use DistributedDataParallel, with one process for each GPU.",
    "worker_restart": "Make the loader once, with persistent_workers=True.",
    "too_many_threads": "Use no more threads than the job has CPUs, in torch.set_num_threads or OMP_NUM_THREADS.",
    "recompilation": "Keep shapes and Python values the same from step to step, or compile with dynamic=True.",
    "padding": "Batch samples of similar length together, and pad only to the longest in each batch.",
    "other_work": "This line is no part of the forward pass, the backward pass or the update, so run it less often.",
}

# What a stack is doing where that is no fault.
FORWARD, BACKWARD, UPDATE, FRAMEWORK = "forward", "backward", "update", "framework"
LOADING, WAITING, MODULE = "loading", "waiting", "module"

# Matched against "file:function" of a library's frames. The outermost frame that matches decides.
_BY_FRAME = [
    (cause, re.compile(pattern))
    for cause, pattern in (
        ("saving", r"/torch/serialization\.py:save$|/safetensors/|/torch/distributed/checkpoint/"),
        ("saving", r":_?save_(checkpoint|pretrained|model)$|/numpy/.*:savez?(_compressed)?$"),
        ("validation", r"/loops/evaluation_loop\.py:|/transformers/trainer\w*\.py:_?evaluate$"),
        (
            "logging",
            r"/(logging|tqdm|rich|tensorboard|tensorboardX|wandb|mlflow|comet_ml|loggers|matplotlib)/",
        ),
        ("empty_cache", r":(empty_cache|clear_device_cache)$"),
        ("gpu_sync", r"/torch/cuda/\w+\.py:synchronize$"),
        ("recompilation", r"/torch/_dynamo/convert_frame\.py:"),
        ("data_parallel", r"/torch/nn/parallel/(replicate|scatter_gather)\.py:"),
        (
            "worker_restart",
            r"/dataloader\.py:(_shutdown_workers|__del__)$|/multiprocessing/process\.py:start$",
        ),
        (WAITING, r"/dataloader\.py:(_get_data|_try_get_data)$"),
        (LOADING, r"/_utils/fetch\.py:fetch$"),
        (BACKWARD, r"/torch/(_tensor|autograd/__init__)\.py:(backward|grad)$"),
    )
]
# These may hold any of the above, as an optimizer's closure does, so the innermost decides.
_AROUND = [
    (cause, re.compile(pattern))
    for cause, pattern in (
        (UPDATE, r"/torch/(optim|amp)/|/clip_grad\.py:|/module\.py:zero_grad$"),
        (
            MODULE,
            r"/torch/nn/(functional\.py:|.*:(\w*_call_impl|forward)$)|/torch/_(dynamo|inductor|functorch)/",
        ),
        (LOADING, r"/torch/utils/data/"),
    )
]
# Matched against the user's line, for calls that go straight to C and leave no frame.
_BY_TEXT = [
    (cause, re.compile(pattern))
    for cause, pattern in (
        ("empty_cache", r"\bempty_cache\("),
        ("garbage_collection", r"\bgc\.collect\("),
        ("saving", r"\b(pickle|joblib)\.dump\("),
        ("gpu_sync", r"\.(item|tolist|cpu|numpy|nonzero)\(\)"),
        ("logging", r"\bprint\(|\.(write|flush|writerow)\(|\bjson\.dumps?\(|\bfsync\("),
    )
]
COPIES_TO_GPU = re.compile(r"\.(to|cuda)\(")
VALIDATES = re.compile(
    r"(^|_)(eval|evaluate|evaluation|val|valid|validate|validation|test)(_|$)|^estimate_loss$"
)
# A loop over these can be as long as the batch by chance.
NOT_SAMPLES = re.compile(r"layer|block|parameters|modules|seq|time|steps|size\(1\)|shape\[1\]|\bT\b")


@lru_cache(maxsize=None)
def by_frame(frame: Frame) -> str:
    return _first(_BY_FRAME, f"{frame.file}:{frame.function}")


@lru_cache(maxsize=None)
def around(frame: Frame) -> str:
    return _first(_AROUND, f"{frame.file}:{frame.function}")


def by_text(text: str) -> str:
    return _first(_BY_TEXT, text)


def _first(rules: list[tuple[str, re.Pattern[str]]], text: str) -> str:
    return next((cause for cause, pattern in rules if pattern.search(text)), "")
