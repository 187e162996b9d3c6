"""The only module that makes random numbers: a run's, which follow from its seed, and the host's own ids."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from random import Random

#: Whoever can guess a seed can work out every token that its run made. `random_id()` makes one that nobody can.
Seed: TypeAlias = int | str
#: A fast generator that can be predicted from its output: for shuffling, never for tokens.
Generator: TypeAlias = "Random"

_KEY_SIZE = 32


def random_id(size: int = 16) -> str:
    """`size` bytes from the system, in hexadecimal. It is no part of any run's randomness."""
    return os.urandom(size).hex()


def seeded_generator(seed: float) -> Generator:
    from random import Random

    return Random(seed)


class Randomness:
    """Chance as one run's script sees it. Commands have it as `context.random`.

    Each draw is SHAKE-256 of the seed and the draw's number, so it is the same in any process, and tells nothing of
    the other draws. With no seed, the system gives one at the first draw.
    """

    __slots__ = ("_draws", "_seed")

    def __init__(self, seed: Seed | None = None) -> None:
        self._seed = seed
        self._draws = 0

    def bytes(self, size: int) -> bytes:
        """Draw this many bytes."""
        from hashlib import shake_256

        if self._seed is None:
            self._seed = random_id(_KEY_SIZE)
        self._draws += 1
        return shake_256(f"{self._draws}:{self._seed}".encode(errors="surrogatepass")).digest(size)

    def bits(self, count: int) -> int:
        """Draw a number from 0 to `2**count - 1`."""
        return int.from_bytes(self.bytes((count + 7) // 8)) >> (-count % 8)

    def split(self) -> Randomness:
        """A source of its own, for a reader such as `tr </dev/urandom | head`, whose number of draws may vary."""
        return Randomness(self.bits(8 * _KEY_SIZE))

    def generator(self) -> Generator:
        """A fast generator that is seeded by one draw, as for a shuffle."""
        return seeded_generator(self.bits(8 * _KEY_SIZE))
