"""Embeddings as they are stored: one byte a dimension, after the name of the model that made them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Space:
    """One model's vectors. Those of another cannot be compared with them, and count as missing."""

    model: str
    dimensions: int

    @cached_property
    def _header(self) -> bytes:
        return f"v1 {self.dimensions} {self.model}\n".encode()

    def holds(self, packed: bytes) -> bool:
        return packed.startswith(self._header)

    def pack(self, vector: Floats) -> bytes:
        scale = 127 / (np.abs(vector).max() or 1)
        return self._header + bytes(np.rint(vector * scale).astype(np.int8).data)

    def unpack(self, packed: Sequence[bytes]) -> Floats:
        """A row of length one for each, or of zeros for one that is missing."""
        missing = bytes(self.dimensions)
        rows = b"".join(one[len(self._header) :] if self.holds(one) else missing for one in packed)
        return unit(np.frombuffer(rows, np.int8).reshape(len(packed), self.dimensions).astype(np.float32))


NO_SPACE = Space("", 0)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled
