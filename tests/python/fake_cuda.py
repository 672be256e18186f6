"""A GPU that runs behind the host, on a clock of its own, in place of torch.cuda or torch.xpu."""

import inspect
from types import SimpleNamespace

import torch

UUIDS = ["00000000-0000-0000-0000-000000000000", "ffc79498-8ff3-c2dc-3b0d-fafd804516ae"]


class Device:
    def __init__(self):
        self.host_time = 0.0
        self.stream = "default"
        self.busy_until = {}
        self.synchronisations = 0
        self.capturing = False
        self.reserved = [2 << 20, 1 << 30]
        self.statistics = {
            "reserved_bytes.all.peak": 3 << 30,
            "allocated_bytes.all.peak": 2 << 30,
            "num_alloc_retries": 5,
            "num_ooms": 1,
        }

    def free_at(self, stream):
        return max(self.busy_until.get(stream, 0), self.host_time)

    def launch(self, host_seconds, device_seconds):
        self.busy_until[self.stream] = self.free_at(self.stream) + device_seconds
        self.host_time += host_seconds

    def allocate(self, size):
        self.statistics["allocated_bytes.all.peak"] = max(self.statistics["allocated_bytes.all.peak"], size)

    def synchronize(self, device=None):
        self.synchronisations += 1
        self.host_time = max([self.host_time, *self.busy_until.values()])


def install(maker="cuda"):
    gpu, module = Device(), getattr(torch, maker)

    class Event:
        def __init__(self, enable_timing=False):
            assert enable_timing

        def record(self, stream=None):
            assert stream and not gpu.capturing
            self.time = gpu.free_at(stream)

        def query(self):
            assert not gpu.capturing
            return self.time <= gpu.host_time

        def elapsed_time(self, end_event):
            assert self.query() and end_event.query(), "CUDA refuses to read an event that has not happened"
            return 1000 * (end_event.time - self.time)

    for method in ("record", "query", "elapsed_time"):
        real, fake = (inspect.signature(getattr(kind, method)) for kind in (module.Event, Event))
        assert list(real.parameters) == list(fake.parameters)

    replacements = {
        "Event": Event,
        "synchronize": gpu.synchronize,
        "is_initialized": lambda: True,
        "is_current_stream_capturing": lambda: gpu.capturing,
        # The program uses the second card and never made it current, so a stray tensor is on the first.
        "current_device": lambda: 0,
        "device_count": lambda: 2,
        "memory_reserved": lambda device: gpu.reserved[device],
        "current_stream": lambda device: gpu.stream if device == 1 else None,
        "memory_stats": lambda device: gpu.statistics if device == 1 else {},
        "reset_peak_memory_stats": lambda device: gpu.statistics.update({"allocated_bytes.all.peak": 0}),
        "get_device_properties": lambda device: SimpleNamespace(uuid=UUIDS[device]),
        "get_device_name": lambda device: f"Card {device}",
    }
    for name, replacement in replacements.items():
        assert hasattr(module, name)
        setattr(module, name, replacement)
    return gpu
