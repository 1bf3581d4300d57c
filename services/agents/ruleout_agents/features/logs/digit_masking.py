"""Replace each word that contains a digit with `0`, by array arithmetic: a regular expression is ten times slower."""

from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

_LIMB_BITS = 64

ByteArray = NDArray[np.uint8]
BoolArray = NDArray[np.bool_]


def mask_digit_words(utf8: bytes) -> bytes:
    """Return `utf8` with each word that contains a digit replaced by `0`.

    A word consists of ASCII letters, digits and `_-./`, without a trailing period. Each line must end in a newline.
    """
    size = len(utf8)
    # All steps share one allocation. Separate ones are returned to the OS and are slow to page in again.
    buffer = np.empty((5, size + -size % _LIMB_BITS), np.uint8)
    text, values = buffer[:2]
    word_mask, digit_mask, scratch_mask = buffer[2:].view(np.bool_)
    text[:size], text[size:] = np.frombuffer(utf8, np.uint8), 0

    def mark_range(codes: ByteArray, first: str, last: str, out: BoolArray) -> BoolArray:
        """Set `out` where `codes` is from `first` to `last`, and store each offset from `first` in `values`."""
        np.less_equal(np.subtract(codes, ord(first), out=values), ord(last) - ord(first), out=out)
        return out

    mark_range(np.bitwise_or(text, 0x20, out=values), "a", "z", word_mask)
    word_mask |= mark_range(text, "-", "9", scratch_mask)
    word_mask |= np.equal(text, ord("_"), out=scratch_mask)
    np.not_equal(text, ord("."), out=scratch_mask)[:-1] |= word_mask[1:]
    word_mask &= scratch_mask
    # Keep the `HTTP` of HTTP/1.1, which indicates that a status follows.
    np.not_equal(text, ord("/"), out=scratch_mask)[1:] |= np.not_equal(text, ord("P"), out=digit_mask)[:-1]
    scratch_mask[:1] = True  # No `P` precedes the first byte.
    word_mask &= scratch_mask

    mark_range(text, "0", "9", digit_mask)
    values *= digit_mask.view(np.uint8)
    text -= values
    # The first digit is kept to represent its word.
    keep_mask = np.logical_or(_compute_uncarried_mask(digit_mask, word_mask, "big"), digit_mask, out=scratch_mask)
    keep_mask &= _compute_uncarried_mask(digit_mask, word_mask, "little")
    # polars filters several times as fast as numpy.
    return pl.Series(text[:size]).filter(pl.Series(keep_mask[:size])).to_numpy().tobytes()


def _compute_uncarried_mask(seeds: BoolArray, runs: BoolArray, order: Literal["little", "big"]) -> BoolArray:
    """Return a mask that is false after the first seed of each run or, in big-endian `order`, before the last.

    With `seeds` and `runs` as the bits of two long integers, those are the positions that their sum carries into.
    """
    limb_dtype, step = (np.dtype("<u8"), 1) if order == "little" else (np.dtype(">u8"), -1)
    seed_limbs, run_limbs = (
        np.packbits(bits, bitorder=order).view(limb_dtype)[::step].astype(np.uint64) for bits in (seeds, runs)
    )
    total = run_limbs + seed_limbs
    # A carry passes through every limb that one long word fills.
    (carry_indexes,) = (total < run_limbs)[:-1].nonzero()
    while len(carry_indexes):
        carry_indexes += 1
        total[carry_indexes] += 1
        carry_indexes = carry_indexes[(total[carry_indexes] == 0) & (carry_indexes < len(total) - 1)]
    carry_bits = (total ^ run_limbs ^ seed_limbs) & run_limbs
    return np.unpackbits((~carry_bits)[::step].astype(limb_dtype).view(np.uint8), bitorder=order).view(np.bool_)
