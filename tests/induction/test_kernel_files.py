import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import dynamics
import paper_figs
from induction import load, read_kernels

KERNEL = np.array([[1 / 2, 1 / 4, 1 / 4], [1 / 3, 1 / 3, 1 / 3], [0.1, 0.2, 0.7]])
NAMES = ("fog", "hail", "dry")
COUNTS = "from\tdry\tfog\thail\nfog\t2\t4\t2\nhail\t5\t5\t5\ndry\t7\t1\t2\n"
SECOND = np.array([[0.9, 0.1], [0.8, 0.2], [0.4, 0.6], [0.3, 0.7]])


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="k.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_kernels(tmp_path / name, **options)

    return from_text


@pytest.mark.parametrize(
    ("text", "labels", "read_as"),
    [
        (".5,.25,.25\n.333333,.333333,.333333\n.1,.2,.7", None, "probabilities"),
        (
            "# made by hand\n0.5 0.25 0.25 # fog\n\n 0.33  0.33 0.33\n#1 0 0\n0.1 0.2 0.7\n",
            None,
            "rounded probabilities",
        ),
        ("0,5 0,25 0,25\n1/3 1/3 1/3\n1e-1 2E-1 +0,7\n", None, "probabilities"),
        ("50 %,25 %,25 %\n33.3%,33.3%,33.3%\n10%,20%,70%\n", None, "rounded probabilities"),
        ("Table 1\n50;25;25\n33,3;33,3;33,3\n10;20;70\nSource: our own\n", None, "percentages"),
        ("0,1,2\n2,1,1\n1,1,1\n1,2,7\n", None, "counts"),
        (",2,0,1\n0,1,2,1\n1,1,1,1\n2,7,1,2\n", None, "counts"),
        ("state,3,1,2\n1,1,2,1\n2,1,1,1\n3,7,1,2\n", None, "counts"),
        ('"","V1","V2","V3"\n"1",2,1,1\n"2",1,1,1\n"3",1,2,7\n', None, "counts"),
        ('"X3" "X1" "X2"\n"1" 1 2 1\n"2" 1 1 1\n"3" 7 1 2\n', None, "counts"),
        ("     [,1] [,2] [,3]\n[1,]    2    1    1\n[2,]    1    1    1\n[3,]    1    2    7\n", None, "counts"),
        ("fog,hail,dry\n2,1,1\n1,1,1\n1,2,7\n", NAMES, "counts"),
        ("fog, 2, 1, 1,\nhail, 1, 1, 1,\ndry, 1, 2, 7,\n", NAMES, "counts"),
        (COUNTS, NAMES, "counts"),
        (
            "to    dry  fog  hail\nfrom\nfog     1    2     1\nhail    1    1     1\ndry     7    1     2\n",
            NAMES,
            "counts",
        ),
        ("dry,fog,from,hail\n1,2,fog,1\n1,1,hail,1\n7,1,dry,2\n", NAMES, "counts"),
        (",fog,hail,dry,note\nfog,2,1,1,wet\nhail,1,1,1,rare\ndry,1,2,7,usual\n", NAMES, "counts"),
        (",fog,hail,dry,All\nfog,2,1,1,4\nhail,1,1,1,3\ndry,1,2,7,10\nAll,4,4,9,17\n", NAMES, "counts"),
        (";fog;hail;dry\nfog;2 000;1 000;1 000\nhail;1;1;1\ndry;1;2;7\n", NAMES, "counts"),
        (",#,NA, \n#,2,1,1\nNA,1,1,1\n ,1,2,7\n", ("#", "NA", " "), "counts"),
        (", ,a,A\n ,2,1,1\na,1,1,1\nA,1,2,7\n", (" ", "a", "A"), "counts"),
        (
            "\ufeffSky;;;;\r\n;;;;\r\n;;FOG;Hail ;dry\r\n;fog;0,5;0,25;0,25\r\n;hail;0,333;0,333;0,333\r\n"
            ";dry;0,1;0,2;0,7\r\n;;;;\r\n",
            NAMES,
            "rounded probabilities",
        ),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, text, labels, read_as):
    prior = read(text)
    assert prior.kernels == pytest.approx(KERNEL[None], abs=1e-15)
    assert (prior.labels, prior.read_as.endswith(read_as)) == (labels, True)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"abAB0127#$=", "NA", "é 雨", "x,y", "10"]), min_size=2, max_size=5, unique=True),
    st.sampled_from(",;\t"),
    st.sampled_from([None, "%.3f", "%.4g", "counts"]),
    st.sampled_from(["", "Transitions, by day\n\n", "# a note; with, marks\n"]),
    st.sampled_from([None, "from"]),
    st.integers(0, 2**32),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, names, separator, form, title, corner, seed):
    rng, file = np.random.default_rng(seed), tmp_path_factory.getbasetemp() / "frame.csv"
    counts = pd.DataFrame(rng.integers(1, 500, (len(names),) * 2), pd.Index(names, name=corner), names)
    laws = counts.div(counts.sum(axis=1), axis=0)
    saved = (counts if form == "counts" else laws).iloc[:, rng.permutation(len(names))]
    options = {"float_format": None if form == "counts" else form, "decimal": "," if separator == ";" else "."}
    file.write_text(title + saved.to_csv(sep=separator, **options), encoding="utf-8")
    assert read_kernels(file).kernels[0] == pytest.approx(laws.to_numpy(), abs=2e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.8,0.4\n0.2,0.6\n", "columns of kernel 0 sum to 1 .* transposed"),
        ("0.5,0.49\n0.5,0.51\n", "transposed"),
        ("80,40\n20,60\n", "sum to 100 .* transposed"),
        (",x,y,z\nx,1,1,0\ny,2,2,1\nz,0,0,0\n", "state z was never left.*drop it.*--smoothing"),
        (",x,y,z\nx,1,1,0\ny,2,2,1\n", "state 'z' was never left"),
        (",x,y\nx,1,1\nz,2,2\n", r"only the rows have \['z'\]"),
        (",x,x\nx,1,1\ny,2,2\n", "'x' stands twice"),
        (",x,y\nx,1,1,3\ny,2,2,1\nz,1,1,1\n", "labels do not match|Line 1"),
        ("0.5,0.3,0.1\n0.2,0.2,0.6\n0.4,0.4,0.2\n", "Row 0 .* sums to 0.9, further from 1 than rounding"),
        ("0.512,0.478\n0.3,0.7\n", "sums to 0.99"),
        ("1,2,3\n4,,6\n7,8,9\n", "Line 2 has an empty cell"),
        ("1,2,3\n4,5\n7,8,9\n", "Line 2 has 2 cells"),
        (",x,y,z\nx,one,2,3\ny,4,5,6\nz,7,8,9\n", "Line 2 has 'one'"),
        ("0,.5,.5\n1,0,0\nNaN,NaN,NaN\n", "Line 3 has 'NaN'"),
        ('"2,000",500\n3,4\n', "decimals or thousands"),
        ("1,2,3\n3,1,4\n4,3,7\n", "totals"),
        ("from,to,n\n" + "".join(f"{a},{b},5\n" for a in "123" for b in "123"), "pivot"),
        (".9 .1\n.8 .2\n\n.4 .6\n.3 .7\n", "2 square blocks.*--order"),
        ("1,0\n0.2,0.8\n0.6,0.4\n", "numbered out of order"),
        ("", "no two rows"),
        (COUNTS.encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_smoothing_is_added_to_counts_only(read):
    assert read("3,1\n0,0\n", smoothing=1).kernels[0] == pytest.approx(np.array([[4 / 6, 2 / 6], [0.5, 0.5]]))
    with pytest.raises(ValueError, match="not whole numbers"):
        read("0.5,0.5\n0.1,0.9\n", smoothing=1)


@pytest.mark.parametrize(
    "text",
    [
        "9 1\n8 2\n4 6\n3 7\n",
        ",a,b\nba,4,6\naa,9,1\nbb,3,7\nab,8,2\n",
        "older,newer,a,b\nb,a,4,6\na,a,9,1\nb,b,3,7\na,b,8,2\n",
        "older,newer,0,1\n1,0,4,6\n0,0,9,1\n1,1,3,7\n0,1,8,2\n",
        ",0,1\n10,4,6\n00,9,1\n11,3,7\n01,8,2\n",
        ",0,1\n0,9,1\n1,8,2\n2,4,6\n3,3,7\n",
    ],
)
def test_contexts_are_matched_by_name(read, text):
    assert read(text).kernels == pytest.approx(SECOND[None])


def test_a_text_file_holds_a_stack(read):
    for text, order in [
        (".9 .1\n.8 .2\n\n.4 .6\n.3 .7\n", 1),
        (",a,b\na,9,1\nb,8,2\na,4,6\nb,3,7\n", None),
        ("Monday\n,a,b\na,9,1\nb,8,2\n\nTuesday\n,b,a\nb,7,3\na,6,4\n", None),
    ]:
        assert read(text, order=order).kernels == pytest.approx(SECOND.reshape(2, 2, 2))


def test_arrays_and_archives(read, tmp_path):
    pair, file = SECOND.reshape(2, 2, 2), tmp_path / "k.npz"
    entries = {"kernels": pair.tolist(), "weights": [3, 1], "labels": ["up", "down"]}
    np.savez(file, **entries)
    for prior in (read_kernels(file), read(json.dumps(entries), "k.json")):
        assert (prior.weights.tolist(), prior.labels) == ([0.75, 0.25], ("up", "down"))
    np.savez(file, *pair)
    assert read_kernels(file).kernels == pytest.approx(pair)
    sparse.save_npz(file, sparse.csr_array(KERNEL))
    assert read_kernels(file).kernels[0] == pytest.approx(KERNEL)
    np.savez(file, P=pair, w=[3, 1])
    with pytest.raises(ValueError, match=r"holds \['P', 'w'\]"):
        read_kernels(file)
    np.savez(file, np.array([Fraction(1)]))
    with pytest.raises(ValueError, match="Cannot read"):
        read_kernels(file)


def test_the_order_makes_a_cube_one_kernel(induction):
    np.save("cube.npy", SECOND.reshape(2, 2, 2))
    summary = induction("gradient --kernels cube.npy --order 2 --length 4 --engine enumerate --json").summary
    expected = dynamics.gradient(dynamics.Problem(dynamics.FinitePrior(SECOND), 4), [0, 2, 0], 0.5, engine="enumerate")
    assert summary["engines"]["enumerate"]["loss"] == pytest.approx(expected.loss, rel=1e-12)
    assert "order 3 contradicts" in induction("gradient --kernels cube.npy --order 3", status=2).stderr


def test_a_run_says_what_was_read_and_draws_the_labels_as_text(induction):
    labels = ("$\\frac$", "[bold]", "雨")
    text = COUNTS
    for old, new in zip(NAMES, labels, strict=True):
        text = text.replace(old, new)
    Path("k.tsv").write_text(text, encoding="utf-8")
    output = induction("gradient --kernels k.tsv --smoothing 1 --length 3 --engine enumerate").stdout
    assert "Read 1 kernel of order 1 from counts, with 1 added to each." in output
    assert "'[bold]', '雨'" in output
    folder = Path("runs/gradient-001")
    assert (folder / "kernel.pdf").exists()
    assert read_kernels(folder / "arrays.npz").labels == labels
    ticks = paper_figs.figure("kernel", load(folder).data).axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["$\\frac$", "[bold]", "\\u96e8"]
