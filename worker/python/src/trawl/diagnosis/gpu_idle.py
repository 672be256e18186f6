"""Reads a PyTorch profiler trace: how long the GPU stood idle, and what the host was doing meanwhile."""

from __future__ import annotations

import bisect
import gzip
import json
import re
from typing import Any, List, Tuple

Intervals = List[Tuple[float, float]]

_ON_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_RUNTIME = ("cuda_runtime", "cuda_driver", "runtime")
_ON_HOST = ("cpu_op", "user_annotation", "operator")
_OCCUPANCY = "est. achieved occupancy %"
_LOADING = re.compile(r"enumerate\(DataLoader\)|data_?load", re.IGNORECASE)
_COMMUNICATING = re.compile(r"^(nccl:|gloo:|c10d::|record_param_comms)")
# Freeing memory waits for the device too.
_WAITING = re.compile(r"^(cuda|hip|cu)(\w*Synchronize|Free$)")


def read_gpu_idle(path: str) -> dict[str, float] | None:
    """Shares of the time from the GPU's first work to its last. The four causes add up to `share`.

    `occupancy` is the profiler's estimate for each kernel, over that whole time.
    """
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        # Kernels' names are not always valid text.
        trace = json.loads(file.read().decode(errors="replace"), strict=False)
    return gpu_idle(trace["traceEvents"])


def gpu_idle(events: list[dict[str, Any]]) -> dict[str, float] | None:
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for event in events:
        if event.get("ph") == "X":
            by_kind.setdefault(str(event.get("cat")).lower(), []).append(event)

    def of(kinds: tuple[str, ...]) -> list[dict[str, Any]]:
        return [event for kind in kinds for event in by_kind.get(kind, [])]

    by_device: dict[Any, list[dict[str, Any]]] = {}
    for event in of(_ON_DEVICE):
        by_device.setdefault(event.get("pid"), []).append(event)
    on_device = max(by_device.values(), key=lambda events: _length(_union(events)), default=[])
    busy = _union(on_device)
    if not _length(busy):
        return None
    gaps = [(before[1], after[0]) for before, after in zip(busy, busy[1:])]
    span, idle = busy[-1][1] - busy[0][0], _length(gaps)

    def launching(direction: str) -> list[dict[str, Any]]:
        copies = {_correlation(event) for event in of(_ON_DEVICE) if direction in event["name"]} - {None}
        return [event for event in of(_RUNTIME) if _correlation(event) in copies]

    loading = [event for event in of(_ON_HOST) if _LOADING.search(event["name"])] + launching("HtoD")
    communicating = [event for event in of(_ON_HOST) if _COMMUNICATING.search(event["name"])]
    waiting = [event for event in of(_RUNTIME) if _WAITING.search(event["name"])] + launching(
        "DtoH (Device -> Pageable"
    )
    waits = _union(waiting)
    # A wait empties the GPU's queue, so all of a gap that begins during one is its doing.
    drained = [gap for gap in gaps if _holds(waits, gap[0])]

    shares, left = {"share": idle / span}, gaps
    for cause, intervals in (
        ("data", _union(loading)),
        ("communication", _union(communicating)),
        ("synchronisation", _merge(drained + waits)),
    ):
        before, left = _length(left), _without(left, intervals)
        shares[cause] = max(0.0, before - _length(left)) / span
    shares["launches"] = _length(left) / span
    kernels = [event for event in on_device if _OCCUPANCY in event.get("args", {})]
    if kernels:
        filled = sum(float(event["args"][_OCCUPANCY]) / 100 * float(event.get("dur", 0)) for event in kernels)
        shares["occupancy"] = min(1.0, filled / span)
    return shares


def _correlation(event: dict[str, Any]) -> Any:
    return event.get("args", {}).get("correlation")


def _length(intervals: Intervals) -> float:
    return sum(end - begin for begin, end in intervals)


def _union(events: list[dict[str, Any]]) -> Intervals:
    return _merge([(float(event["ts"]), float(event["ts"]) + float(event.get("dur", 0))) for event in events])


def _merge(intervals: Intervals) -> Intervals:
    merged: Intervals = []
    for begin, end in sorted(intervals):
        if merged and begin <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((begin, end))
    return merged


def _holds(intervals: Intervals, moment: float) -> bool:
    at = bisect.bisect(intervals, (moment, float("inf")))
    return at > 0 and moment <= intervals[at - 1][1]


def _without(intervals: Intervals, others: Intervals) -> Intervals:
    left = []
    for begin, end in intervals:
        at = max(0, bisect.bisect(others, (begin, begin)) - 1)
        while at < len(others) and others[at][0] < end:
            if others[at][0] > begin:
                left.append((begin, others[at][0]))
            begin, at = max(begin, others[at][1]), at + 1
        if begin < end:
            left.append((begin, end))
    return left
