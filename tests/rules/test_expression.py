import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asyncbench import JobError
from asyncbench.rules import expression
from asyncbench.rules.expression import MAX_LENGTH, content
from asyncbench.rules.system import Rules
from tests.support.oracle import addition_first, ordinary

RULES = Rules()
evaluate, worked_steps = RULES.evaluate, RULES.steps


def tidy(text):
    return expression.tidy(text, RULES)


expressions = st.recursive(
    st.integers(0, 10**25).map(str) | st.integers(0, 9).map(str),
    lambda inner: (
        st.builds("({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from("+*"), inner)
    ),
    max_leaves=30,
)


@given(expressions)
def test_values_agree_with_an_independent_evaluator(text):
    assert evaluate(text) == addition_first(text)
    assert RULES.ordinary.evaluate(text) == ordinary(text)


@given(expressions)
def test_there_is_one_true_step_per_operator_and_the_last_gives_the_value(text):
    steps = [step.split(" = ") for step in worked_steps(text)]
    assert len(steps) == len(re.findall(r"[+*]", text))
    assert all(ordinary(operation) == int(value) for operation, value in steps)
    assert not steps or int(steps[-1][1]) == addition_first(text)


@given(expressions)
def test_spacing_and_outer_brackets_do_not_change_a_question(text):
    assert tidy(text.replace(" ", "")) == tidy(text.replace("(", " ( ")) == text
    assert content(f"(({text}))") == content(text)
    assert addition_first(tidy(content(text))) == addition_first(text)


@given(st.text("12 +*()-x.", max_size=12))
def test_any_text_is_either_refused_or_evaluated_rightly(text):
    try:
        tidied = tidy(text)
    except JobError:
        return
    assert evaluate(tidied) == addition_first(tidied)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing at the end"),
        ("3 +", "missing at the end"),
        ("3 5", "column 3: expected + or *"),
        ("2(3 + 4)", "column 2: expected + or *"),
        ("2 ** 3", "column 4: expected a number"),
        ("1.5 + 2", "column 2: found '.'"),
        ("2² + 1", "column 2: found '²'"),
        ("((1 + 2)", "column 1: this bracket is never closed"),
        ("1 + 2)", "column 6: this bracket was never opened"),
        ("1+" * 10**6, "the limit is 4,000"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_expression_names_its_column(text, message):
    with pytest.raises(JobError, match=re.escape(message)):
        tidy(text)


def test_the_deepest_and_largest_expressions_allowed_work():
    assert evaluate(tidy("(" * 1990 + "1 + 2" + ")" * 1990)) == 3
    assert str(evaluate(tidy("9" * MAX_LENGTH))) == "9" * MAX_LENGTH
