import numpy as np
import pytest

from theory.circuits import IndexProtocol, claims

SMALL = ("--states", 5, "--length", 16)


def test_every_kind_of_claim_holds_and_is_printed(induction):
    text = induction("verify", *SMALL).stdout
    for words in (
        "Theorem 1",
        "without its ReLU",
        "Induction head",
        "consecutive",
        "Counterexample",
        "Nichani",
        "margin",
    ):
        assert words in text
    assert "MISMATCH" not in text


def test_json_has_a_row_for_each_claim(induction):
    rows = induction("verify", "kgram", *SMALL, "--order", 1, "--json").summary["claims"]
    assert any("reduced model" in row["claim"] for row in rows)
    assert all(row["holds"] and row["inputs"] > 0 and row["error"] <= row["limit"] for row in rows)


@pytest.mark.parametrize(
    ("group", "weight", "change"),
    [
        ("kgram", "1.value", 1e-6),
        ("kgram", "1.key", 0.5),  # the margin between matches and misses absorbs a small change in a score
        ("induction", "1.value", 1e-6),
        ("dictionary", "0.value", 1e-6),
    ],
)
def test_a_perturbed_weight_fails(induction, monkeypatch, group, weight, change):
    suite = {"kgram": claims.kgrams, "induction": claims.induction_heads, "dictionary": claims.dictionaries}[group]
    build = getattr(suite, f"{group}_transformer")

    def perturbed(*arguments, **options):
        model = build(*arguments, **options)
        array = model.weights[weight].copy()
        array.flat[np.flatnonzero(array)[:1]] *= 1 + change
        return model.replace({weight: array})

    monkeypatch.setattr(suite, f"{group}_transformer", perturbed)
    assert "MISMATCH" in induction("verify", group, "--states", 5, status=1).stdout


def test_a_garbled_message_fails(induction, monkeypatch):
    alice = IndexProtocol.alice
    monkeypatch.setattr(IndexProtocol, "alice", lambda self, data: alice(self, data)[::-1])
    assert "MISMATCH" in induction("verify", "index", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--order", 9), "float64 cannot resolve"),
        (("index", "--order", 2), "does not apply"),
        (("theorem",), "choose one of"),
        (("--length", 10**9), "whole number"),
    ],
)
def test_refusals(induction, arguments, message):
    assert message in induction("verify", *arguments, status=2).stderr
