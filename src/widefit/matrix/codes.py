"""A table of small whole numbers, packed, and reading it inside kernels.

A code takes 2, 8, 16 or 32 bits. That of (feature, row) starts at bit `feature * feature_step + row * row_step` of the
bytes, counted little-endian. One step is the code's width and the other is whole bytes. Kernels read a code of any
width as a shifted and masked 32-bit word, and so are compiled once.
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper
from widefit._core.simd import WIDTH, aligned_zeros, load, load_word, prefetch, store
from widefit._runtime.threads import blocks

LINE_BITS = 512  # of a cache line
_SPARE_BYTES = 3  # The word that starts at the last code ends inside the array.
_UNPACKED = ((np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3).astype(np.uint8).view("<u4").ravel()
_TRANSPOSED_AT_ONCE = 256


class Codes(NamedTuple):
    data: Array
    feature_step: int
    row_step: int
    mask: int  # has every bit that some code uses

    @classmethod
    def zeros(cls, n: int, p: int, width: int) -> Codes:
        """Stored by feature."""
        size = -(-n * width // 8)
        return cls(np.zeros(p * size + _SPARE_BYTES, np.uint8), 8 * size, width, (1 << width) - 1)

    def _bytes(self) -> Array:
        return self.data[:-_SPARE_BYTES].reshape(-1, self.feature_step // 8)

    def read(self, features: slice, n: int) -> Array:
        """Features x rows, from a table by feature. It is a view unless the codes take two bits."""
        stored = self._bytes()[features]
        return _UNPACKED[stored].view(np.uint8)[:, :n] if self.row_step == 2 else stored.view(f"<u{self.row_step // 8}")

    def write(self, features: slice, block: Array, first_row: int = 0) -> None:
        """Set features x rows in a table by feature. `first_row` is a multiple of four."""
        if self.row_step == 2:
            words = np.zeros((len(block), -(-block.shape[1] // 4)), "<u4")
            words.view(np.uint8)[:, : block.shape[1]] = block
            # The product moves the low two bits of each byte into the top byte.
            self._bytes()[features, first_row // 4 :][:, : words.shape[1]] = (words * np.uint32(0x01041040)) >> 24
        else:
            self.read(features, 0)[:, first_row : first_row + block.shape[1]] = block

    def by_row(self, n: int, p: int) -> Codes:
        """A copy of a table by feature, in which the codes of a row are adjacent."""
        transposed = Codes.zeros(p, n, self.row_step)
        for features in blocks(p, _TRANSPOSED_AT_ONCE):
            transposed.write(slice(None), self.read(features, n).T, features.start)
        return Codes(transposed.data, transposed.row_step, transposed.feature_step, self.mask)


@helper
def read_feature(codes: Codes, feature: int, rows: Array, out: Array) -> None:
    start = feature * codes.feature_step
    for k in range(len(rows)):
        bit = start + rows[k] * codes.row_step
        out[k] = (load_word(codes.data, bit >> 3) >> (bit & 7)) & codes.mask


class CodeAddresses(NamedTuple):
    """Where a node's codes lie. Rows that are close together share a word, which is then fetched once."""

    starts: Array  # by word: its first byte, from the start of a feature
    word: Array  # by place
    row_shifts: Array  # by place: the code's first bit in its word
    offsets: Array  # by lane: the byte at which its feature starts
    lane_shifts: Array  # by lane: the bit in that byte

    @classmethod
    def allocate(cls, n: int) -> CodeAddresses:
        word, row_shifts = np.zeros((2, n), np.uint32)
        return cls(np.zeros(n, np.int64), word, row_shifts, np.zeros(WIDTH, np.int64), aligned_zeros(WIDTH, np.int32))


@helper
def locate_rows(codes: Codes, rows: Array, reading: CodeAddresses) -> int:
    """Prepare `read_lanes` for rows in ascending order. Returns the number of words that hold their codes."""
    last_bit = 32 - max(min(codes.row_step, codes.feature_step), 8)  # at which a code can start, in any lane
    words, start = 0, -4
    for k in range(len(rows)):
        bit = rows[k] * codes.row_step
        is_beyond = bit - 8 * start > last_bit
        start = bit >> 3 if is_beyond else start
        words += is_beyond
        reading.starts[np.uint64(words - 1)] = start
        reading.word[k] = words - 1
        reading.row_shifts[k] = bit - 8 * start
    return words


@helper
def read_lanes(codes: Codes, features: Array, m: int, words: int, reading: CodeAddresses, out: Array) -> None:
    """Write a vector for each of m rows, with a feature in each lane. The last feature fills any lanes left over."""
    for lane in range(WIDTH):
        bit = features[np.uint64(min(lane, len(features) - 1))] * codes.feature_step
        reading.offsets[lane] = bit >> 3
        reading.lane_shifts[lane] = bit & 7
    for word in range(words):
        start = reading.starts[word]
        for lane in range(WIDTH):
            out[np.uint64(word * WIDTH + lane)] = load_word(codes.data, start + reading.offsets[lane])
    lane_shifts = load(reading.lane_shifts, 0)
    for k in range(m - 1, -1, -1):  # Backwards, so that no word is overwritten before its last use.
        shifts = lane_shifts + reading.row_shifts[np.uint64(k)]
        store(out, k * WIDTH, (load(out, reading.word[np.uint64(k)] * WIDTH) >> shifts) & codes.mask)


@helper
def prefetch_lanes(codes: Codes, features: Array, rows: Array) -> None:
    """Start to fetch what `read_lanes` will need, where a few cache lines hold it."""
    if codes.row_step > codes.feature_step:
        last = features[len(features) - 1]
        for k in range(len(rows)):
            prefetch(codes.data, (rows[k] * codes.row_step + last * codes.feature_step) >> 3)
    elif codes.feature_step <= len(rows) * LINE_BITS // 2:
        for lane in range(len(features)):
            start = features[lane] * codes.feature_step
            for line in range(codes.feature_step // LINE_BITS + 1):
                prefetch(codes.data, (start + line * LINE_BITS) >> 3)
            prefetch(codes.data, (start + codes.feature_step) >> 3)
