import re
import sys

import pytest

from asyncbench import extras
from asyncbench.errors import JobError


def message_without(monkeypatch, *missing):
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name in missing else object())
    with pytest.raises(JobError) as caught:
        extras.require_extra("local", "A local model")
    return str(caught.value)


def test_the_command_installs_the_extras_requirements_into_this_interpreter(monkeypatch):
    command = message_without(monkeypatch, "xllamacpp").splitlines()[-1]
    assert sys.executable in command
    _, requirements = command.split(" -m pip install ")
    assert re.search(r"""['"]xllamacpp>=[\d.]+['"]""", requirements)
    assert "asyncbench" not in requirements
    assert "pytest" not in requirements


def test_an_environment_without_pip_is_told_to_use_uv(monkeypatch):
    assert "uv pip install --python " in message_without(monkeypatch, "gguf", "pip")
