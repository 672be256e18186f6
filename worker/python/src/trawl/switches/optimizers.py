"""Fuses an optimizer, and keeps its checkpoints as the untouched program would write them."""

from __future__ import annotations

from typing import Any

from trawl import process


class OptimizerSwitch:
    def __init__(self, optimizer: Any) -> None:
        # Its state may have been loaded, or the switches changed, since `fit` ran.
        self.is_stale = True
        # Whether a switch has changed the layout of the weights, and so of their state.
        self.has_other_layout = False
        self._own: list[dict[str, Any]] = []
        optimizer.register_state_dict_post_hook(self._as_untouched)

    @property
    def is_fused(self) -> bool:
        return bool(self._own)

    def fit(self, optimizer: Any, fused: bool) -> None:
        """A fused kernel needs the counts of steps on the device, and state that is laid out as its weight is."""
        torch = process.loaded_torch()
        for group, own in zip(optimizer.param_groups, self._own):
            group.update(own)
        was_fused, self._own, self.is_stale = self.is_fused, [], False
        for group in optimizer.param_groups:
            if fused:
                self._own.append({name: group.get(name) for name in ("fused", "foreach")})
                group.update(fused=True, foreach=False)
            for weight in group["params"]:
                state = optimizer.state.get(weight, {})
                for name, value in state.items():
                    if not isinstance(value, torch.Tensor) or value.is_sparse:
                        continue
                    if name == "step" and (fused or was_fused):
                        state[name] = value.to(weight.device if _counts_on_device(group) else "cpu")
                    elif value.ndim > 3 and value.shape == weight.shape and value.stride() != weight.stride():
                        state[name] = torch.empty_like(weight, dtype=value.dtype).copy_(value)

    def _as_untouched(self, optimizer: Any, saved: dict[str, Any]) -> None:
        torch = process.loaded_torch()
        for group, own in zip(saved["param_groups"], self._own):
            group.update(own)
        for group in saved["param_groups"]:
            for index in filter(saved["state"].__contains__, group["params"]):
                # The optimizer's own dictionary is handed out, and must not change.
                state = saved["state"][index] = dict(saved["state"][index])
                for name, value in state.items():
                    if not isinstance(value, torch.Tensor) or value.is_sparse:
                        continue
                    if name == "step" and self.is_fused and not _counts_on_device(group):
                        state[name] = value.cpu()
                    elif self.has_other_layout and value.ndim > 3:
                        state[name] = value.contiguous()


def _counts_on_device(group: dict[str, Any]) -> bool:
    return bool(group.get("fused") or group.get("capturable"))
