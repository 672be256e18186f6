"""Answers requests with one small network, in PyTorch or in ONNX Runtime, and reports the latency of each."""

import argparse
import io
import json
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch import nn

WARM_UP = 10
REQUESTS_BETWEEN_METRICS = 20
Predictor = Callable[[Any], Any]


def in_pytorch(model: nn.Module, example: Any, on_gpu: bool) -> Predictor:
    device = "cuda" if on_gpu else "cpu"
    model.to(device)

    def predict(images: Any) -> Any:
        with torch.inference_mode():
            return model(torch.from_numpy(images).to(device)).cpu().numpy()

    return predict


def in_onnx_runtime(model: nn.Module, example: Any, on_gpu: bool) -> Predictor:
    import onnxruntime

    provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
    exported = io.BytesIO()
    torch.onnx.export(model, (torch.from_numpy(example),), exported, input_names=["images"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.getvalue(), options, providers=[provider])
    if provider not in session.get_providers():
        raise SystemExit("this ONNX Runtime cannot use the GPU; install onnxruntime-gpu")
    return lambda images: session.run(None, {"images": images})[0]


RUNTIMES = {"pytorch": in_pytorch, "onnxruntime": in_onnx_runtime}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=RUNTIMES, required=True)
    parser.add_argument("--batch-size", type=int, default=1)
    options = parser.parse_args()

    layers = [nn.Conv2d(3, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)).eval()
    images = numpy.random.default_rng(0).random((options.batch_size, 3, 64, 64), dtype=numpy.float32)
    expected = model(torch.from_numpy(images)).detach().numpy()
    predict = RUNTIMES[options.runtime](model, images, os.environ["TRAWL_GPU"] != "cpu")
    for _ in range(WARM_UP):
        numpy.testing.assert_allclose(predict(images), expected, atol=1e-3)

    latencies: list[float] = []
    with open(os.environ["TRAWL_EVENTS"], "a", buffering=1) as events:

        def send(event: str, **fields: object) -> None:
            print(json.dumps({"event": event, **fields}), file=events)

        send("start", mode="infer")
        while not os.path.exists(os.environ["TRAWL_STOP"]):
            began = time.perf_counter()
            predict(images)
            latencies.append(time.perf_counter() - began)
            send("step", samples=options.batch_size, seconds=latencies[-1])
            if len(latencies) == 2 or len(latencies) % REQUESTS_BETWEEN_METRICS == 0:
                percentiles = statistics.quantiles(latencies[-1000:], n=100, method="inclusive")
                for percent in (50, 95, 99):
                    send("metric", name=f"latency_p{percent}_s", value=percentiles[percent - 1])


if __name__ == "__main__":
    main()
