"""Ways to choose shots.

A strategy yields its shots each time they grow, so one pass serves every shot count. It is
closed once no cell wants more.
"""

from collections.abc import AsyncGenerator, Callable, Sequence

from asyncbench.strategies.baselines import as_given, draw_at_random, no_shots
from asyncbench.strategies.calibration import Calibration
from asyncbench.strategies.iterative import learn_from_mistakes
from asyncbench.types import Ask, Item

Strategy = Callable[[Ask, Calibration], AsyncGenerator[Sequence[Item], None]]

BASELINES: dict[str, Strategy] = {"zero": no_shots, "random": draw_at_random, "fixed": as_given}
STRATEGIES = BASELINES | {"iterative": learn_from_mistakes}
KINDS = (*STRATEGIES, "tuned")  # which is built for each cell
BUILT_IN = tuple(kind for kind in KINDS if kind != "fixed")  # those that need no table
