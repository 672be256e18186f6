"""Notices that the workers of an IterableDataset each give the same samples.

Workers take turns, so a batch's number says whose it is. Three things show that they do not share the data out:
their batches are equal; part of their batches is equal, and the data set never asked which worker it is in; or
samples recur between workers and never within one, as shuffled copies do and independent draws do not.
"""

from __future__ import annotations

import math
import mmap
import sys
from collections.abc import Callable
from typing import Any

from trawl import process
from trawl.shapes import arrays_in

_MOST_BATCHES = 512
_MOST_ROWS = 64
_VALUES_IN_A_ROW = 32
_ROUNDS_AS_PROOF = 2
# So many labels do not agree by chance.
_LEAST_EQUAL_ROWS = 32
# Of taking independent draws for copies.
_ACCEPTED_CHANCE = 1e-5

# A byte that forked workers share with the program. They set it when the data set asks for their number.
_asked: Any = None


def on_worker_info(get_worker_info: Callable[[], Any]) -> Any:
    if _asked is not None and not _asked[0]:
        caller = sys._getframe(2).f_globals.get("__name__", "")
        _asked[0] = not caller.startswith(("torch.utils.data._utils", "trawl."))
    return get_worker_info()


def _fingerprints(batch: Any) -> list[list[int]]:
    """For each tensor or list of texts in the batch, a number for each row."""
    columns = []
    for _, array in arrays_in(batch):
        if array.ndim and 0 not in array.shape and not getattr(array, "is_sparse", False):
            rows = array[:_MOST_ROWS].reshape(min(len(array), _MOST_ROWS), -1)
            # An odd stride does not stay in one column of an image.
            stride = rows.shape[1] // _VALUES_IN_A_ROW | 1
            columns.append([hash(repr(row)) for row in rows[:, ::stride].tolist()])
    if not columns and isinstance(batch, (list, tuple, dict)):
        for part in batch.values() if isinstance(batch, dict) else [batch]:
            if isinstance(part, (list, tuple)) and all(isinstance(row, (str, bytes, int)) for row in part):
                columns.append([hash(row) for row in part])
    return columns


class DuplicateCheck:
    def __init__(self, loader: Any) -> None:
        """Must be made before the workers start."""
        global _asked
        self.workers: int = loader.num_workers
        self._asked = _asked = mmap.mmap(-1, 1)
        context = loader.multiprocessing_context or sys.modules["multiprocessing"]
        default = sys.modules["multiprocessing"].get_all_start_methods()[0]
        is_forked = (context.get_start_method(allow_none=True) or default) == "fork"
        is_running = vars(loader).get("_iterator") is not None
        is_pipe = isinstance(loader.dataset, getattr(process.loaded_torch().utils.data, "IterDataPipe", ()))
        self._asked[0] = not is_forked or is_running or is_pipe
        self._batches = 0
        # The batches of the first two workers, as long as some column of theirs has been equal.
        self._first: list[list[int]] = []
        self._equal: dict[int, list[int]] | None = None
        self._seen_by: dict[int, int] = {}
        self._between = self._within = 0

    def finds_duplicates(self, batch: Any) -> bool:
        if self._batches >= _MOST_BATCHES:
            return False
        rounds, worker = divmod(self._batches, self.workers)
        self._batches += 1
        columns = _fingerprints(batch)
        if worker == 0:
            self._first = columns
        elif worker == 1 and self._runs_in_step(columns, rounds + 1):
            return True
        for row in map(hash, zip(*columns)):
            if row in self._seen_by:
                self._within += self._seen_by[row] == worker
                self._between += self._seen_by[row] != worker
            self._seen_by[row] = worker
        needed = math.log(_ACCEPTED_CHANCE) / math.log(1 - 1 / self.workers)
        return self._between >= needed * (1 + 2 * self._within)

    def _runs_in_step(self, columns: list[list[int]], rounds: int) -> bool:
        if self._equal is None:
            self._equal = {index: [] for index in range(len(columns))}
        self._equal = {
            index: rows + columns[index]
            for index, rows in self._equal.items()
            if index < len(columns) and columns[index : index + 1] == self._first[index : index + 1]
        }
        if not self._equal or rounds < _ROUNDS_AS_PROOF:
            return False
        varied = [rows for rows in self._equal.values() if len(set(rows)) > 1]
        if len(self._equal) == len(columns):
            return not self._asked[0] or any(2 * len(set(rows)) > len(rows) for rows in varied)
        return not self._asked[0] and any(
            len(rows) - max(map(rows.count, set(rows))) >= _LEAST_EQUAL_ROWS // 2 for rows in varied
        )
