"""The texts of a shard's links, without a Python object for each."""

from array import array

import numpy as np

from webcore.arrays import Ints, Strings

_REMEMBERED = 30_000


class AnchorPool(dict[str, int]):
    """Numbers texts. One that has not been seen for long gets a second number."""

    def __init__(self) -> None:
        self._data, self._starts, self._hashes = bytearray(), array("q", [0]), array("q")

    def __missing__(self, text: str) -> int:
        if len(self) >= _REMEMBERED:
            self.clear()
        number = self[text] = len(self._hashes)
        self._data += text.encode(errors="replace")
        self._starts.append(len(self._data))
        self._hashes.append(hash(text))
        return number

    def texts(self) -> Strings:
        return Strings(np.frombuffer(self._data, np.uint8), np.frombuffer(self._starts, np.int64))

    def first_numbers(self) -> Ints:
        """For each number, the first that its text was given."""
        _, first, kind = np.unique(self._hashes, return_index=True, return_inverse=True)
        return first.astype(np.int32)[kind]
