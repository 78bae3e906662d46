"""What importing loads and changes. Each test needs a new process."""

import subprocess
import sys

HEAVY = '{"jax", "numba", "matplotlib", "sympy", "scipy"}'
QUICK = {
    "--help": 0,
    "solve --help": 0,
    "train --help": 0,
    "solve --states 2 --gamma 0.9": 2,
    "bound --length 20": 2,
    "train --steps 0": 2,
    "verify theorem": 2,
    "derive --length 50": 2,
    "derive --alpha 0": 2,
    "derive --eps 0": 2,
    "derive --lags 99": 2,
}


def printed(script, folder=None):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=folder).stdout


def test_help_and_refusals_load_no_heavy_library(tmp_path):
    script = f"""
import sys
from typer.testing import CliRunner
from induction import cli
print(*(CliRunner().invoke(cli.application(), words.split()).exit_code for words in {list(QUICK)}))
print(*{HEAVY} & set(sys.modules))
"""
    assert printed(script, tmp_path).split() == [str(status) for status in QUICK.values()]


def test_a_construction_does_not_load_jax():
    script = "import sys, theory; theory.kgram_transformer(2, 1, 4).predict([0, 1, 0]); print('jax' in sys.modules)"
    assert printed(script) == "False\n"


def test_importing_changes_no_global_setting():
    script = """
import jax, matplotlib
def settings(): return repr(jax.config.values), repr(matplotlib.rcParams.copy())
before = settings()
import dynamics, theory, induction.cli, paper_figs.style
[getattr(package, name) for package in (dynamics, dynamics.transformer, theory) for name in package.__all__]
print(before == settings())
"""
    assert printed(script) == "True\n"
