"""Seeded choices that are the same on every machine and Python version."""

from collections.abc import Iterable
from hashlib import blake2b

import orjson

from asyncbench.types import Item


def stable_hash(*parts: str | float | None) -> int:
    return int.from_bytes(blake2b(orjson.dumps(parts), digest_size=8).digest())


def shuffled(items: Iterable[Item], *salt: str | int) -> list[Item]:
    """Order by a hash of each item, so that adding one leaves the others' order alone."""
    return sorted(items, key=lambda item: stable_hash(*salt, item.input))
