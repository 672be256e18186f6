"""Usage: switch_speed.py [--gpu] [SWITCH...]. Each switch's step time against the same change made by hand.

On a CPU the time is CPU time, with a tiny model. With --gpu it is wall time with ResNet-50, and each switch also goes
through the learning check. It exits 1 if a switch is over 5% slower than the change by hand.
"""

import argparse
import os
import sys

from reporter_harness import sweep_in_a_new_folder

# isort: split
from harness import TORCH, plain_environment

SWITCHES = {
    "untouched": {},
    "tf32": {"precision": "tf32"},
    "bf16": {"precision": "bf16"},
    "fp16": {"precision": "fp16"},
    "channels_last": {"channels_last": True},
    "fused_optimizer": {"fused_optimizer": True},
    "cudnn_benchmark": {"cudnn_benchmark": True},
    "compile": {"compile": True},
    "reduce-overhead": {"compile": "reduce-overhead"},
}
PROGRAM = """
import os, statistics, time, torch
from torch import nn
hand, device = os.environ["BY_HAND"], os.environ["DEVICE"]
torch.manual_seed(0)
if device == "cuda":
    import torchvision
    model, shape, clock = torchvision.models.resnet50(), (64, 3, 224, 224), time.perf_counter
else:
    layers = [nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(2304, 256)]
    model, clock = nn.Sequential(*layers), time.process_time
    # PyTorch's fp16 convolutions are very slow on most CPUs.
    shape = (4 if os.environ["SWITCH"] == "fp16" else 64, 3, 16, 16)
model.to(device)
batches = [(torch.randn(shape, device=device), torch.randint(10, shape[:1], device=device)) for _ in range(4)]
if hand == "tf32":
    torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cudnn.benchmark = hand == "cudnn_benchmark"
if hand == "channels_last":
    model.to(memory_format=torch.channels_last)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=hand == "fused_optimizer" or None)
if hand in ("compile", "reduce-overhead"):
    model = torch.compile(model, mode=None if hand == "compile" else hand)
half = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(hand)
scaler = torch.amp.GradScaler(device, enabled=hand == "fp16")
ends = []
for step, (images, labels) in enumerate(torch.utils.data.DataLoader(batches * 20, batch_size=None)):
    optimizer.zero_grad()
    with torch.autocast(device, dtype=half, enabled=half is not None):
        loss = nn.functional.cross_entropy(model(images), labels)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    if step >= 19 and step % 4 == 3:
        loss.item()
        ends.append(clock())
print("step", statistics.median(after - before for before, after in zip(ends, ends[1:])) / 4)
"""
ROUNDS = 3


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("names", nargs="*", default=list(SWITCHES))
    options = parser.parse_args()
    is_slower = False
    print("| Switch | By hand | By trawl | Ratio | |\n|---|---|---|---|---|")
    with sweep_in_a_new_folder() as sweep:
        script = sweep.write("train.py", PROGRAM)

        def run(name, by_hand, **reporter):
            env = {"SWITCH": name, "BY_HAND": name if by_hand else "", "DEVICE": "cpu"}
            env["TORCHINDUCTOR_CACHE_DIR"] = sweep.folder / "compiled"
            if by_hand:
                env["TRAWL_PROTOCOL"] = None
            if not options.gpu:
                return sweep.run([script], preload=TORCH, env=env, **reporter)
            # The tests' environment hides the GPU and the site's compilers.
            env = {**dict.fromkeys(plain_environment()), **os.environ, **env, "DEVICE": "cuda"}
            env.pop("PYTHONPATH", None)
            return sweep.run([sys.executable, script], env=env, **reporter)

        for name in options.names:
            switches = SWITCHES[name]
            first = run(name, False, switches=switches, check_learning=options.gpu, diagnose=options.gpu)
            if errors := first.events("error"):
                print(f"| {name} | | | | {errors[0]['message']} |", flush=True)
                continue
            remarks = [first.start["provenance"].get("learning_check", "")]
            remarks += [f"GPU idle: {event['gpu_idle']}" for event in first.events("profile")]
            remarks += [f"Compiled in {first.metrics['compile_s']:.0f} s."] if "compile" in switches else []
            pairs = [(run(name, True), run(name, False, switches=switches)) for _ in range(ROUNDS)]
            by_hand, by_trawl = (
                min(float(each.said("step")[0]) for each in runs) for runs in zip(*pairs, strict=True)
            )
            is_slower |= by_trawl > 1.05 * by_hand
            times = f"{1000 * by_hand:.2f} ms | {1000 * by_trawl:.2f} ms | {by_trawl / by_hand:.3f}"
            print(f"| {name} | {times} | {' '.join(remarks).strip()} |", flush=True)
    sys.exit(int(is_slower))


main()
