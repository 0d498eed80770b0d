import json
import shlex

import pytest

from asyncbench import JobError
from tests.support.commands import cli, folder, printed, rewrite
from tests.support.project import log
from tests.support.server import right, wrong


@pytest.mark.parametrize("prompt", ["pv1", "pv2", "chat", "mine"])
def test_an_export_with_an_item_filled_in_is_what_the_server_received(project, server, prompt):
    project.job["prompts"] = {"mine": {"question": "Q: {{input}}\n", "layout": "single"}}
    project.grid.update(prompts=prompt, strategies=["zero", "iterative"], shots=2)
    result = project.run(limit=2)
    messages = json.loads(printed("export", folder(result), "--format", "chat"))
    assert messages == result.export("chat")
    text = printed("export", folder(result))
    assert text == result.export() + "\n" and all(each["content"] in text for each in messages)

    item = next(result.rows())["input"]
    messages[-1]["content"] = messages[-1]["content"].replace("{{ input }}", item)
    [call] = [call for call in server.calls if call.question == item and call.shots]
    assert messages == call.body["messages"]


def test_several_cells_are_listed_with_options_that_work(project):
    project.job["models"]["my other"] = project.model
    project.grid.update(models=["m", "my other"], strategies=["zero", "random"], shots=2)
    run = folder(project.run(limit=1))
    done = cli("export", run)
    choices = [line.strip() for line in done.stderr.splitlines()[1:]]
    assert (done.returncode, done.stdout, len(choices)) == (2, "", 4)
    assert choices[-1] == "--model 'my other' --strategy random"
    assert all(printed("export", run, *shlex.split(choice)) for choice in choices)
    assert "no cell" in cli("export", run, "--strategy", "zero", "--shots", "2").stderr


def test_the_repeat_is_the_best_on_validation_or_the_first_and_never_the_best_on_test(
    project, server
):
    project.grid.update(strategies="random", shots=2)
    server.respond = wrong
    project.run()
    server.respond = right
    result = project.run(repeats=3)
    rewrite(folder(result) / "shots.jsonl", reversed)
    exports = [result.export(repeat=repeat) for repeat in range(3)]
    for row in log(result, "shots"):
        assert all(shot["input"] in exports[row["repeat"]] for shot in row["chosen"])
    assert result.export() == exports[0] != exports[1]

    scores = [0.5, 0.9, 0.7]
    rewrite(
        folder(result) / "shots.jsonl",
        lambda rows: [row | {"validation": scores[row["repeat"]]} for row in rows],
    )
    assert result.export() == exports[1]
    assert printed("export", folder(result), "--repeat", "0") == exports[0] + "\n"


def test_a_short_shot_set_is_announced(project, server):
    server.respond = right
    project.dataset["calibration"] = 3
    project.grid.update(strategies="iterative", shots=2)
    assert "only 0 of 2 shots" in cli("export", folder(project.run(limit=1))).stderr


def test_python_checks_its_arguments(project):
    result = project.run(limit=1)
    with pytest.raises(JobError, match="Did you mean 'strategy'"):
        result.export(stratgy="zero")
    with pytest.raises(JobError, match="unknown format"):
        result.export("json")
