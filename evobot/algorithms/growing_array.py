"""An append-only array, for a part of an algorithm's state that grows."""

import numpy as np


class GrowingArray:
    """An append-only array. Its views stay valid, and appending takes amortized constant time."""

    def __init__(self) -> None:
        self._buffer = np.empty(0)
        self._length = 0

    def extend(self, rows: np.ndarray) -> None:
        end = self._length + len(rows)
        if end > len(self._buffer):
            buffer = np.empty((2 * end, *rows.shape[1:]), rows.dtype)
            buffer[: self._length] = self.get_view().reshape(self._length, *rows.shape[1:])
            self._buffer = buffer
        self._buffer[self._length : end] = rows
        self._length = end

    def get_view(self) -> np.ndarray:
        return self._buffer[: self._length]
