import gc
import json
import os

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from induction import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

gc.set_threshold(100_000)  # with JAX, SymPy and Matplotlib loaded, each full collection is slow
if "PYTEST_XDIST_WORKER" in os.environ:  # the other workers have the other cores
    os.environ.setdefault("INDUCTION_THREADS", "1")


def refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


@pytest.fixture
def induction(tmp_path, monkeypatch):
    """Run the command line in a scratch folder. With --json, the result's `summary` is the parsed output.

    `words` is split at spaces, and each further argument is passed whole.
    """
    monkeypatch.chdir(tmp_path)

    def invoke(words, *more, status=0):
        arguments = [*words.split(), *map(str, more)]
        result = CliRunner().invoke(cli.application(), arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in arguments and status != 2:
            result.summary = json.loads(result.stdout, parse_constant=refuse_constant)
        return result

    return invoke
