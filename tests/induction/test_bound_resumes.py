"""An interrupted `bound` keeps its finished lengths."""

import json
from pathlib import Path

import dynamics
from induction import drawing

COMMAND = "bound --kernels k.json --window 1 --length 128 --json"


def test_the_same_command_goes_on_to_the_same_result(induction, monkeypatch):
    Path("k.json").write_text(json.dumps([[0.8, 0.2], [0.3, 0.7]]))
    solve, trained = dynamics.solve, []

    def stopping_once(problem, *arguments, **options):
        trained.append(problem.length)
        if len(trained) == 3:
            raise KeyboardInterrupt
        return solve(problem, *arguments, **options)

    monkeypatch.setattr(dynamics, "solve", stopping_once)
    monkeypatch.setattr(drawing, "draw", lambda *_: [])
    induction(COMMAND.removesuffix(" --json"), status=130)
    resumed = induction(COMMAND).summary
    assert trained == [16, 32, 64, 64, 128]
    assert [path.name for path in Path("runs").iterdir()] == ["bound-001"]
    assert induction(COMMAND).summary | {"run": ""} == resumed | {"run": ""}
