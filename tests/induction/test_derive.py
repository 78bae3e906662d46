import pytest

from theory import symbolic


def test_the_default_gives_every_derivation(induction):
    results = induction("derive", "--json").summary["results"]
    assert list(results) == [
        "model",
        "gradients",
        "gradients_norm",
        "population",
        "stage1",
        "signals",
        "stage2",
        "constant",
    ]
    assert results["signals"]["g[1]"] == {"expression": "1/12", "approximate": False}
    assert results["stage2"]["kl_of_time"] == {"expression": "1/(4*tau)", "approximate": True}


def test_names_choose_derivations_and_options_reach_them(induction):
    options = "--states 3 --length 1 --window 0 --query chain --alpha 2 --eps 0.01 --norm --lags 1"
    expected = symbolic.as_text(
        symbolic.reduced_model(),
        symbolic.two_state_signals(1, 2, "chain"),
        symbolic.population_loss(3, 1, window=0, query="chain", alpha=2, eps=0.01, norm=True),
    )
    assert induction("derive", "signals", "population", *options.split()).stdout == expected + "\n"


def test_standard_output_is_exactly_the_latex_document(induction):
    expected = symbolic.as_latex(symbolic.reduced_model(), symbolic.stage2_flow())
    assert induction("derive", "stage2", "--latex").stdout == expected + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("stage3", "stage3"), ("--length 50", "lower states or length"), ("--query chain --alpha 0.5", "whole alpha")],
)
def test_bad_input_has_status_2(induction, arguments, message):
    result = induction("derive", *arguments.split(), status=2)
    assert message in result.stderr
    assert not result.stdout
