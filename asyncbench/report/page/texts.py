"""Many texts, each kept once, in compressed blocks that the page opens one at a time."""

import base64
import gzip
from hashlib import blake2b
from typing import Any

import orjson

NONE, LEFT_OUT = -1, -2  # in place of a text's number; assets/data.js reads them
_BLOCK_CHARACTERS = 2**18


def packed(document: Any) -> str:
    """Base64 can close no tag, so nothing in a document needs escaping."""
    return base64.b64encode(gzip.compress(orjson.dumps(document), 5, mtime=0)).decode()


class Texts:
    def __init__(self, most_bytes: int) -> None:
        self.blocks: list[tuple[int, str]] = []  # the number of its first text, and the block
        self._room = most_bytes
        self._numbers: dict[bytes, int] = {}
        self._open: list[str] = []
        self._open_characters = 0

    def add(self, text: str | None) -> int:
        if text is None:
            return NONE
        digest = blake2b(text.encode(), digest_size=16).digest()
        if digest not in self._numbers:
            if self._room <= 0:
                return LEFT_OUT
            self._numbers[digest] = len(self._numbers)
            self._open.append(text)
            self._open_characters += len(text)
            if self._open_characters > _BLOCK_CHARACTERS:
                self.close_block()
        return self._numbers[digest]

    def close_block(self) -> None:
        if self._open:
            block = packed(self._open)
            self.blocks.append((len(self._numbers) - len(self._open), block))
            self._room -= len(block)
            self._open, self._open_characters = [], 0
