"""From a user's question-and-answer file, or rows given in Python, to items."""

from asyncbench.tables.columns import Columns
from asyncbench.tables.items import Items, read_items
from asyncbench.tables.sources import Source

__all__ = ["Columns", "Items", "Source", "read_items"]
