"""Training on a GPU, beside PyTorch with the same settings. Exits 1 if a target is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy
from PIL import Image
from train_process import Ended, Training, peer, worker

NOISE = {"kind": "synthetic"}
TUNED = {"precision": "bf16", "channels_last": True, "cudnn_benchmark": True}
# Enough to rehearse every row in seconds.
REHEARSAL = {"precision": "fp32", "cudnn_benchmark": False, "batch_size": 4, "image_size": 32}
LOADER_CORES = 4


def write_photographs(folder, count):
    """Detail at every scale, to about the 110 kB of an ImageNet file. Plain noise would be far larger."""
    random = numpy.random.default_rng(1)
    for number in range(count):
        pixels = random.normal(128, 9, (375, 500, 1))
        for cells in (4, 16, 64):
            layer = Image.fromarray(random.integers(0, 80, (cells, cells, 3), dtype=numpy.uint8))
            pixels = pixels + numpy.asarray(layer.resize((500, 375), Image.Resampling.BICUBIC)) - 40
        path = Path(folder, f"class{number % 8}", f"{number}.jpg")
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(numpy.uint8)).save(path, quality=95)


class Comparison:
    def __init__(self, options):
        self.options = options
        self.trawl = worker(options.worker)
        self.missed = []

    def rate(self, name, command, params, dataset=NOISE, cores=None, needs_gpu=False):
        """Prints and returns images per second of wall time, or None."""
        on_cpu = self.options.cpu
        try:
            if on_cpu and needs_gpu:
                raise Ended("it needs a GPU")
            params, device = (params | REHEARSAL, "cpu") if on_cpu else (params, "gpu")
            with Training(command, params, dataset, device, cores, self.options.limit) as training:
                # Past autotuning, capture, and the batches that a DataLoader had ready.
                for _ in range(2 if on_cpu else 16):
                    training.next_step()
                samples = seconds = steps = 0
                # A DataLoader's batches come in bursts, one from each worker.
                while seconds < self.options.seconds or steps % LOADER_CORES != 0:
                    step = training.next_step()
                    samples, seconds, steps = samples + step["samples"], seconds + step["seconds"], steps + 1
        except Ended as error:
            print(f"  {name:<36} not measured: {error}", flush=True)
            if not (on_cpu and needs_gpu) and "unsupported" not in str(error):
                self.missed.append(f"{name} did not run")
            return None
        print(f"  {name:<36} {samples / seconds:>9,.0f} images/s", flush=True)
        return samples / seconds

    def judge(self, against, ours, theirs, target=None):
        ratio = ours / theirs if ours and theirs else None
        verdict = ""
        if target and not self.options.cpu:
            met = ratio is not None and ratio >= target
            verdict = f"  (target {target}x: {'met' if met else 'MISSED'})"
            if not met:
                self.missed.append(f"{target}x {against}")
        print(f"  trawl / {against:<28} {f'{ratio:.2f}x' if ratio else 'unknown':>9}{verdict}", flush=True)

    def large_model(self):
        print("ResNet-50, synthetic data")
        params = TUNED | {
            "model": "resnet50",
            "classes": 1000,
            "image_size": 224,
            "batch_size": self.options.batch,
        }
        ours = self.rate("trawl", self.trawl, params)
        self.judge("eager", ours, self.rate("PyTorch, eager", peer("eager"), params), 1.0)
        self.judge(
            "torch.compile",
            ours,
            self.rate("PyTorch, torch.compile", peer("compile"), params, needs_gpu=True),
        )

    def small_model(self):
        print("ResNet-18 at 32 px, synthetic data")
        params = TUNED | {"model": "resnet18", "classes": 10, "image_size": 32, "batch_size": 128}
        self.rate("trawl, eager", self.trawl, params)
        ours = self.rate("trawl, CUDA graphs", self.trawl, params | {"cuda_graphs": True}, needs_gpu=True)
        self.judge("eager", ours, self.rate("PyTorch, eager", peer("eager"), params), 5.0)
        self.judge(
            "PyTorch's graph",
            ours,
            self.rate("PyTorch, CUDA graph", peer("graph"), params, needs_gpu=True),
            1.0,
        )

    def from_files(self, folder):
        cores = sorted(os.sched_getaffinity(0))[:LOADER_CORES]
        print(f"ResNet-50 from JPEG files, on {len(cores)} cores")
        params = TUNED | {"model": "resnet50", "image_size": 224, "batch_size": self.options.batch}
        params["num_workers"] = len(cores)
        files = {"kind": "image_folder", "path": str(folder)}
        ours = [
            self.rate("trawl, its loader", self.trawl, params | {"uint8_transfer": True}, files, cores),
            self.rate("trawl, nvJPEG", self.trawl, params | {"nvjpeg": True}, files, cores, needs_gpu=True),
        ]
        theirs = self.rate("PyTorch, DataLoader", peer("eager"), params, files, cores)
        self.judge("DataLoader", max(rate or 0 for rate in ours), theirs, 4.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", help="trawl-worker, built against this Python's PyTorch")
    parser.add_argument(
        "--photos", help="a folder of JPEG files, one subfolder a class; by default generated"
    )
    parser.add_argument("--cpu", action="store_true", help="rehearse with tiny sizes, and judge nothing")
    parser.add_argument("--batch", type=int, default=256, help="of ResNet-50; lower it on a card under 16 GB")
    parser.add_argument("--seconds", type=float, default=4, help="measured for each side")
    parser.add_argument("--limit", type=float, default=120, help="seconds until a side is given up")
    options = parser.parse_args()
    comparison = Comparison(options)
    comparison.large_model()
    comparison.small_model()
    with tempfile.TemporaryDirectory() as folder:
        if not options.photos:
            write_photographs(folder, 16 if options.cpu else 256)
        comparison.from_files(options.photos or folder)
    if comparison.missed:
        sys.exit("missed: " + "; ".join(comparison.missed))


if __name__ == "__main__":
    main()
