"""Short texts reduced to what they say, so that two ways of writing one answer are equal."""

import re
import unicodedata
from collections.abc import Iterable

# A character of a script that puts spaces between its words, unlike Japanese, Chinese and Thai.
WORD_CHARACTER = r"[^\W_\u0e00-\u0e7f\u2e80-\ua4cf\uf900-\ufaff\uff66-\uff9f]"

_TYPOGRAPHY = str.maketrans("‘’“”„«»「」『』–‐‑−", '\'\'"""""""""----', "\u200b\ufeff")
_WIDE_OR_NARROW = re.compile("[\uff01-\uffee]+")
_WRAPPED = re.compile(
    r"""(?sx) (\*{1,3}|`{1,3}|\${1,2}|["']) ((?:(?!\1).)+) \1
      | \\[(\[] (.+) \\[)\]]
      | \\(?:text|textbf|mathrm|mathbf|boxed) \{ (.+) \}"""
)
# The prompt asks for 'Answer: <answer>', and models keep its brackets or make a tag of them.
_PLACEHOLDER = re.compile(
    r"(?s)<(?:answer|expression)>\s*+(.+?)\s*(?:</\w+>)?|<(\S(?:[^<>]*[^\s<>])?)>"
)
_FINAL_PUNCTUATION = ".!?,;:。、… "
_MOST_WRAPPERS = 6
_SPACE_BESIDE_A_SIGN = re.compile(rf" (?:(?<!{WORD_CHARACTER} )|(?!{WORD_CHARACTER}))")


def regular(text: str) -> str:
    """`text` in one Unicode form. Not NFKC throughout, which would make 10² into 102."""
    if text.isascii():
        return text
    text = _WIDE_OR_NARROW.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)


def lower_in_place(text: str) -> str:
    """Lower case, with every character where it was: only İ would turn into two."""
    return text.replace("İ", "i").lower()


def bare(text: str) -> str:
    """`text` on one line, without the quotes, emphasis and final punctuation around it."""
    text = " ".join(regular(text).split())
    for _ in range(_MOST_WRAPPERS):
        text = text.rstrip(_FINAL_PUNCTUATION) or text
        match = _WRAPPED.fullmatch(text)
        if match is None:
            break
        text = match[match.lastindex or 0].strip() or text
    return text


def without_placeholder(text: str) -> str:
    match = _PLACEHOLDER.fullmatch(text)
    return match[match.lastindex or 0] if match else text


def without_closer(lead: str, line: str) -> str:
    """The rest of a line, less the quote or emphasis that `lead` opened: `'Answer: x'` gives x."""
    opener = re.search(r"(?<!\S)(\*{1,3}|[`'\"])(?:(?!\1).)*+\Z", lead)
    closed = line.rstrip(". ")
    if opener is None or not closed.endswith(mark := opener[1]):
        return line
    return closed.removesuffix(mark) if mark == "'" or closed.count(mark) % 2 else line


def is_among(answer: str, targets: Iterable[str]) -> bool:
    forms = {comparable(answer), comparable(without_placeholder(bare(answer)))}
    return not forms.isdisjoint(map(comparable, targets))


def comparable(text: str) -> str:
    if text.isascii() and text.isalnum():
        return text.lower()
    return _SPACE_BESIDE_A_SIGN.sub("", bare(text).casefold())
