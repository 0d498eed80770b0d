"""Reports of test runs."""

import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import orjson

from asyncbench.report.page import write_page
from asyncbench.report.study import load_study
from tests.support.commands import folder


def report(*results):
    return write_page(load_study([*map(folder, results)]), folder(results[-1]))


def edit_json(path, change):
    document = orjson.loads(path.read_bytes())
    change(document)
    path.write_bytes(orjson.dumps(document))


class _Words(HTMLParser):
    def __init__(self):
        super().__init__()
        self.parts = []

    def handle_data(self, data):
        self.parts.append(data)


def section(page, name):
    """Its words, with single spaces between them."""
    found = re.search(f'<section id="{name}">.*?</section>', page.read_text("utf-8"), re.S)
    words = _Words()
    words.feed(found[0])
    return " ".join(" ".join(words.parts).split())


def figures(page, kind=""):
    """The texts in each figure's file, by its name."""
    return {
        path.name: [text.text.strip() for text in ElementTree.parse(path).iterfind(".//{*}text")]
        for path in sorted(Path(page.parent, "figures").glob(f"{kind}*.svg"))
    }
