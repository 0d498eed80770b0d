"""The `choice` scorer: the letter of one option."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from string import ascii_uppercase

from asyncbench.scorers.base import Scorer, ending_with, right_answers, verdict_among
from asyncbench.scorers.picking import Mention, phrase_mentions, pick
from asyncbench.scorers.targets import listed_options, parse_letter
from asyncbench.scorers.wording import WORD_CHARACTER, bare, comparable, lower_in_place
from asyncbench.types import Item, Verdict

_LETTER = re.compile(
    rf"(?<!{WORD_CHARACTER})(?<!\w[-.'°])"
    rf"(?:[A-Z](?!{WORD_CHARACTER}|[+#]|[-.'_]\w|\()|(?<!\w\()[a-z](?=\)))"
)
_WORD_BEFORE = re.compile(r"([a-z']++) \Z")
# After any other word a capital is a name, as in "vitamin C" and "matrix A".
_WORDS_BEFORE_A_CHOICE = re.compile(
    r"options?|choices?|answer|letter|is|it's|be|choose|pick|select|with|say|think|or|and|not|so"
    r"|thus|therefore|hence|probably|likely|clearly|definitely|maybe|perhaps|possibly|but|than"
)
_AS_A_WORD = re.compile(r"[AI] (?!(?:is|or|and|because|since|as|seems|fits)\b)\w")


class ChoiceScorer(Scorer):
    ending = ending_with("letter")

    def __init__(self, items: Iterable[Item]) -> None:
        targets = {each for item in items if not item.choices for each in right_answers(item)}
        letters = (parse_letter(target) or "A" for target in targets)
        self._letters_in_use = ascii_uppercase.index(max(letters, default="A")) + 1

    def check(self, item: Item) -> None:
        letters = ascii_uppercase[: len(item.choices) or None]
        for target in right_answers(item):
            if (parse_letter(target) or "?") not in letters:
                raise ValueError(
                    f"the target {target[:80]!r} is not a letter from A to {letters[-1]}"
                )

    def score(self, item: Item, reply: str) -> Verdict:
        letter = pick(reply, _Choices(item, self._letters_in_use))
        return verdict_among(letter, [parse_letter(target) for target in right_answers(item)])


class _Choices:
    """One question's options, which are either beside it or listed in it."""

    def __init__(self, item: Item, letters_in_use: int) -> None:
        self._given, self._question = item.choices, item.input
        self._least = len(item.choices) or letters_in_use

    @cached_property
    def _texts(self) -> dict[str, str]:
        texts = self._given or listed_options(self._question)
        return dict(zip(ascii_uppercase, texts, strict=False))

    def _offers(self, letter: str) -> bool:
        return ascii_uppercase.index(letter) < self._least or letter in self._texts

    def named_by(self, text: str) -> str | None:
        letter = parse_letter(text) or parse_letter(bare(text).strip("[]"))
        if letter and self._offers(letter):
            return letter
        said = comparable(text)
        letters = [letter for letter, own in self._texts.items() if comparable(own) == said]
        if len(letters) > 1:  # they differ in case or punctuation alone
            letters = [letter for letter in letters if self._texts[letter].strip() == text.strip()]
        return letters[0] if said and len(letters) == 1 else None

    def mentions(self, text: str) -> Iterator[Mention]:
        for match in _LETTER.finditer(text):
            if self._offers(match[0].upper()) and _stands_for_a_choice(match):
                yield Mention(*match.span(), match[0].upper())
        phrases = [lower_in_place(bare(own)) for own in self._texts.values()]
        distinct = {
            phrase: letter
            for phrase, letter in zip(phrases, self._texts, strict=True)
            if phrases.count(phrase) == 1 and not parse_letter(phrase)
        }
        yield from phrase_mentions(text, distinct)

    def opposite(self, option: str) -> None:
        return None


def _stands_for_a_choice(letter: re.Match[str]) -> bool:
    text, start = letter.string, letter.start()
    word = _WORD_BEFORE.search(text[max(start - 20, 0) : start].lower())
    if word and not _WORDS_BEFORE_A_CHOICE.fullmatch(word[1]):
        return False
    is_inside_a_sentence = word is not None and letter[0] == "A"
    return is_inside_a_sentence or not _AS_A_WORD.match(text, start)
