import itertools
import random
import re

import pytest

from asyncbench.rules.diagnosis import KINDS, diagnoser
from asyncbench.rules.generator import Shape, generate
from asyncbench.rules.system import rules_of
from benchmarks.diagnosis import STYLES, trial

ALGEBRA = {"task": "algebra"}


def diagnose(expression, reply, answer="999", **table):
    kind, span, note = diagnoser(ALGEBRA | table)(expression, reply, answer)
    return kind, span and reply[slice(*span)], note


@pytest.mark.parametrize(
    ("reply", "kind", "step", "note"),
    [
        ("Steps: [2 * 4 = 8, 3 + 8 = 11, 11]", "ordinary", "2 * 4 = 8", "3 + 2 comes first"),
        ("3 + 2 * 4 = 3 + 8 = 11", "ordinary", "3 + 2 * 4 = 3 + 8", "3 + 2 comes first"),
        ("3 + 2 * 4\n3 + 8\n11", "ordinary", "3 + 8", "3 + 2 comes first"),
        ("3 + 2 * 4 = 11", "ordinary", "3 + 2 * 4 = 11", "3 + 2 * 4 is 20"),
        ("1. **3 + 2** = 5\n2. $5 \\times 4 = 21$", "slip", "5 \\times 4 = 21", "5 * 4 is 20"),
        ("é😀\n- 2+3=6\n- 6×4=24", "slip", "2+3=6", "2 + 3 is 5"),
        ("3 + 2 * 4\n= 6 * 4\n= 24", "slip", "3 + 2 * 4\n= 6 * 4", "3 + 2 is 5"),
        ("3 + 2 = 5 * 4 = 25", "slip", "5 * 4 = 25", "5 * 4 is 20"),
        ("Usually 2 * 4 = 8, but 3 + 2 = 5, 5 * 4 = 21", "slip", "5 * 4 = 21", "5 * 4 is 20"),
        ("3 + 2 * 4 = 19", "other", "3 + 2 * 4 = 19", "3 + 2 * 4 is 20"),
    ],
)
def test_the_first_wrong_step_is_marked(reply, kind, step, note):
    assert diagnose("3 + 2 * 4", reply) == (kind, step, note)


@pytest.mark.parametrize(
    ("expression", "reply"),
    [
        ("3 + 2 * 4", "3 + 2 * 4 = (3 + 2) * 4 = 5 * 4 = 20"),
        ("3 + 2 * 4", "3 + 2 = 6. Sorry: 3 + 2 = 5, and 4 * 5 = 20"),
        ("3 + 2 * 4", "3 + 2 * 4 = 3 + 2 = 5 * 4 = 20"),
        ("3 + 2 * 4", "A + 3 + 2 = 9, 6 / 3 + 2 = 4, 1.3 + 2 = 3.3, 3 + 2 != 6, 3 + 2 = 10/2"),
        ("4 * 3 + 2", "4 * 3 = 12, 4 * 2 = 8, 12 + 8 = 21"),
        ("4 * 3 + 2", "4 * (3 + 2) = 4 * 3 + 4 * 2 = 12 + 8 = 20"),
        ("(1 + 2 + 3 + 4) * 5", "1 + 4 = 5, 2 + 3 = 5, 5 + 5 = 10; 4 + 3 + 2 + 1 = 10"),
        ("27 * 13", "27 * 13 = 27 * 10 + 27 * 3 = 270 + 81 = 351"),
        (
            "12 * 100",
            "12 * 100 = 1,200 and 12 * 100 = 1{,}200 and 12 * 100 = 1\\,200, 12 * 100 = 1 200",
        ),
        ("9 * 9 + 3 * 100", "Steps: [9+3=12,9*12=108,108*100=10800,10800]"),
        ("10 * 12", "Steps: [10*12=120,120]"),
        ("9 * 9 * (100 + 2)", "[9*9=81,100+2=102]"),
        ("3 + 2 * 4", "3 + 2 * 4 = 11 under the usual rules. Here 3 + 2 = 5 and 5 * 4 = 20."),
    ],
)
def test_a_sound_step_is_never_marked(expression, reply):
    assert diagnose(expression, reply) == ("other", None, "")


@pytest.mark.parametrize(
    ("table", "expression", "reply", "found"),
    [
        ({}, "(1 + 2) * (3 * 4 + 5)", "2 * 3 = 6", ("order", "2 * 3 = 6", "1 + 2 comes first")),
        (
            {"precedence": "ordinary"},
            "9 - 5 - 1",
            "5 + 1 = 6, 5 - 1 = 4, 9 - 4 = 5",
            ("order", "5 - 1 = 4", "9 - 5 comes first"),
        ),
        (
            {"task": "modular"},
            "8 + 9 * 4",
            "8 + 9 = 17 ≡ 3 (mod 7)\n3 * 4 = 12, 12 mod 7 = 4",
            ("slip", "12 mod 7 = 4", "12 is 5 (mod 7)"),
        ),
        (
            {"task": "polynomial"},
            "x + 2 * 3x",
            "x + 2 = x + 2\n(2 + x) * 3x = 3x^2 + 5x",
            ("slip", "(2 + x) * 3x = 3x^2 + 5x", "(x + 2) * 3x is 3x^2 + 6x"),
        ),
    ],
)
def test_steps_are_marked_by_the_datasets_own_rules(table, expression, reply, found):
    assert diagnose(expression, reply, **table) == found


def test_without_steps_only_the_ordinary_value_says_anything():
    assert diagnose("3 + 2 * 4", "Answer: 11", "11")[:2] == ("ordinary", None)
    assert diagnose("x + 2 * 4", "Answer: 8 + x", "x + 8", task="polynomial")[0] == "ordinary"
    assert diagnose("3 + 2 * 4", "Answer: 12", "12") == ("other", None, "")
    assert diagnoser({}) is diagnoser({"task": "mine.py:make"}) is None


@pytest.mark.parametrize("task", ["algebra", "polynomial", "matrix"])
@pytest.mark.parametrize("loop", ["1 + 1 = ", "(", "9", "9 * ", "1 = 2\n", "x + ", " ", "\n", "[["])
def test_a_huge_looping_reply_is_other(task, loop):
    expression = next(generate(Shape(1, rules=rules_of({"task": task})), 0, "test"))
    assert diagnose(expression, "7" + loop * 300_000, task=task)[0] == "other"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("precedence", ["+ > *", "- > + > *"])
def test_planted_faults_are_found_and_right_working_is_left_alone(style, precedence):
    table = ALGEBRA | {"precedence": precedence}
    counts = trial(table, style, 60)
    assert counts["sound steps marked"] == 0
    assert counts["found"] >= 0.85 * counts["faults"] > 0


@pytest.mark.parametrize("task", ["modular", "polynomial", "matrix"])
def test_a_changed_digit_in_our_own_steps_is_a_slip_at_that_step(task):
    table = {"task": task, "precedence": "- > + > *"} | (
        {"modulus": 1009} if task == "modular" else {}
    )
    rules, chance = rules_of(table), random.Random(0)
    for text in itertools.islice(generate(Shape(1, rules=rules, operators="+-*"), 0, "test"), 40):
        steps = rules.steps(text)
        assert diagnose(text, "\n".join(steps), **table)[1] is None
        *sound, last = steps[: chance.randint(1, len(steps))]
        last = re.sub(r"(= \D*?)(\d|(?=x))", r"\g<1>77\2", last)
        kind, step, _ = diagnose(text, "\n".join([*sound, last]), **table)
        assert (kind, step) == ("slip", last.removesuffix(" (mod 1009)"))


@pytest.mark.parametrize("task", ["algebra", "modular", "polynomial", "matrix"])
def test_any_jumble_of_arithmetic_gets_a_kind_and_a_span_inside_it(task):
    table, chance = {"task": task, "precedence": "- > + > *"}, random.Random(0)
    rules, diagnose = rules_of(table), diagnoser(table)
    noise = [*"()()-+*==\n,x^0٣", " ", "1,200", "\\times", "mod 7", "{,}000", "**", "(-3)", " = "]
    for text in itertools.islice(generate(Shape(1, rules=rules, operators="+-*"), 0, "test"), 300):
        reply = list(chance.choice(["\n", " = "]).join([text, text, *rules.steps(text)]))
        for _ in range(4):
            reply[chance.randrange(len(reply))] = chance.choice(noise)
        kind, span, _ = diagnose(text, "".join(reply), "1")
        assert kind in KINDS
        assert not span or 0 <= span[0] < span[1] <= len("".join(reply))
