"""Reading the final value of a reply, in the spelling that targets have. Nothing is evaluated.

`docs/rules.md` gives the rules and examples.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from asyncbench.rules.matrices import Matrices, Matrix
from asyncbench.rules.polynomials import Polynomial, Polynomials, read_terms
from asyncbench.rules.values import Residues, Values
from asyncbench.scorers.answers import after_thinking, read_number

_REACH = 1_000_000  # characters at the end of a reply; more than any value can take
_MOST_MARKERS = 100
_SIGNS = str.maketrans(
    dict.fromkeys("−–‑", "-")
    | dict.fromkeys("×·⋅∗", "*")
    | dict.fromkeys("$`\t\r\xa0\u2009\u202f~", " ")
    | dict.fromkeys("→⇒", "=")
)
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_MARKER = r"(?P<label>\\boxed|answer[\"'*_} ]{0,4}:|<answer>)|answer(?: is|\n)"
_ENTRY = r" *+([-+]? ?\d{1,4000}+) *+"
_ROW = rf"{_ENTRY}(?:,|(?<= )){_ENTRY}"
_MATRIX = r"\[\[-?\d++,-?\d++\],\[-?\d++,-?\d++\]\]"
_TERM = r"(?:\d{0,4000}+x(?:\^\d{1,9}+)?|\d{1,4000}+)"


def read_value(values: Values, reply: str) -> str | None:
    if type(values) is Polynomials:
        return _final(reply, _POLYNOMIAL)
    if type(values) is Matrices:
        return _final(reply, _MATRICES)
    if type(values) is Residues:
        reply = _without_modulus(reply, values.modulus)
    return read_number(reply)


def _without_modulus(reply: str, modulus: int) -> str:
    word = r"(?:\\[pb]?mod|\\(?:text|mathrm)\{ ?mod ?\}|\b[Mm]od(?:ulo)?|%)(?:\\?[ ,;]){0,3}"
    note = rf"{word}(?:\{{{modulus}\}}|{modulus}(?!\d|\.\d))"
    return re.sub(rf"\({note}\)|{note}", "", reply).replace("≡", "=").replace("\\equiv", "=")


class _Notation(NamedTuple):
    respell: Callable[[str], str]
    stretch: str  # a pattern for a value with all that is joined to it: operators, brackets, `=`
    parse: Callable[[str], str | None]  # of one side of a stretch


def _final(reply: str, notation: _Notation) -> str | None:
    """The one value on the line of the last marker that has any; else the reply's last value."""
    text = after_thinking(reply)[-_REACH:].lower().translate(_SIGNS)
    text = re.sub(r"\\(?:times|cdot)", "*", text)
    text = re.sub(r"\\(?:left|right|displaystyle|text[a-z]*+|math[a-z]++)", "", text)
    text = notation.respell(re.sub(r"(?<!\\)\\[][(),;! ]", " ", text))
    end = len(text)
    for marker in reversed(list(re.finditer(_MARKER, text))[-_MOST_MARKERS:]):
        line = text[marker.end() : end].lstrip(" \n:*_{\"'").partition("\n")[0]
        line = re.sub(r"\((?=[a-z]{2})[^()]*+\)|\b(?:because|since)\b.*", "", line)  # remarks
        found = {_last_side(each, notation) for each in re.findall(notation.stretch, line)}
        if values := found - {None}:
            return values.pop() if len(values) == 1 else None
        if found or (marker["label"] and re.search(r"\d", line)):
            return None
        end = marker.start()
    last = deque(re.finditer(notation.stretch, text), maxlen=1)
    if not last or re.search(r"\d", text[last[0].end() :]):
        return None
    return _last_side(last[0][0], notation)


def _last_side(stretch: str, notation: _Notation) -> str | None:
    side = stretch.rpartition("=")[2].strip(" *")
    return notation.parse(side[1:-1] if side[:1] + side[-1:] == "()" else side)


def _respell_polynomials(text: str) -> str:
    text = re.sub(
        f"[{_RAISED}]+", lambda m: f"^{''.join(str(_RAISED.find(c)) for c in m[0])}", text
    )
    text = re.sub(r"x ?(?:\^|\*\*) ?(?:\{ ?(\d++) ?\}|\((\d++)\)|(\d++))", r"x^\1\2\3", text)
    text = re.sub(r"(?<=\d)(?:,|\{,\})(?=\d{3}(?!\d))|\b(?:in|of) x\b(?! ?[-+*^])", "", text)
    text = re.sub(r"(?<=\d) ?\*? ?(?=x)|(?m:^) ?[-*•] (?=answer)", "", text)
    text = re.sub(r"(?:\\\\ *+)?\n[ &]*+(?=[+=])|&", " ", text)  # a line that goes on in the next
    return re.sub(r"\\(?!boxed)[a-z]++\{?|\}\{", "/", text).replace("**", " ")  # \frac, \sqrt


def _parse_polynomial(text: str) -> str | None:
    """Only an expanded one with its like terms joined, or the question would answer itself."""
    text = re.sub(r"\+ ?(?:\((-[^()]*+)\)|(?=-))", r"\1", text).strip()
    if not re.fullmatch(rf"[-+]? ?{_TERM}(?: *+[-+] *+{_TERM})*+", text, re.ASCII):
        return None
    terms = read_terms(text)
    return str(Polynomial.of(terms)) if len(dict(terms)) == len(terms) else None


def _respell_matrices(text: str) -> str:
    def spelt(match: re.Match[str]) -> str:
        return str(Matrix(tuple(int(entry.replace(" ", "")) for entry in match.groups())))

    cells = rf"\s*+{_ENTRY}&{_ENTRY}\s*+"
    for pattern in (
        rf"(?:[(\[] *+)?\\begin\{{(?:[pb]?matrix|smallmatrix|array\}}\{{[clr]{{2}})\}}"
        rf"{cells}\\\\?{cells}(?:\\\\\s*+)?\\end\{{[a-z]++\}}(?: *+\])?",
        rf"[\[({{]\s*+[\[({{]{_ROW}[\])}}],?\s*+[\[({{]{_ROW}[\])}}]\s*+[\])}}]",
        rf"[\[(]{_ROW}[;\n]{_ROW}[\])]",
        rf"[\[|(]{_ROW}[\]|)] *+\n *+[\[|(]{_ROW}[\]|)]",
    ):
        text = re.sub(pattern, spelt, text, flags=re.ASCII)
    return text.replace("**", " ")


def _parse_matrix(text: str) -> str | None:
    text = text.strip("() ")
    return text if re.fullmatch(_MATRIX, text) else None


# A letter that touches a number joins its stretch, so that neither 3y nor 2nd passes for a value.
_POLYNOMIAL = _Notation(
    _respell_polynomials,
    r"(?:\b[a-wyz] ?(?=[-+*/]))?(?:[-+*(/] ?){0,9}+(?:\d|(?<![a-z])x(?![a-z]))"
    r"(?:[-+*/^()= \d]|(?<=\d)[a-z]++|(?<![a-z])x(?![a-z])"
    r"|(?<=[-+*] )[a-z]\b|\.(?=\d)|(?<=\^)\{)*+",
    _parse_polynomial,
)
_MATRICES = _Notation(
    _respell_matrices,
    rf"(?:\d[ *]{{0,3}}|[-+*/] ?)?{_MATRIX}(?:[-+*/^=() ]|(?<=\^)[\w{{]|\d|{_MATRIX})*+",
    _parse_matrix,
)
