import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cancor
from support import linked

X, Y = linked(80, 4, 3)
NAMES = ["<b>bold</b>", r"$\frac$ and $x_$", "two\nlines", "a&b"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_summary_reports_the_fit():
    x = pd.DataFrame(X, columns=list("abcd")).assign(flat=1.0)
    x.iloc[3, 0] = np.nan
    result = cancor.fit(x, Y, missing="drop")
    text = str(result.summary())
    for expected in (
        "Samples: 79 (1 rows dropped)",
        "X: 5 columns, rank 4; 1 constant, with weight 0: flat",
        f"{result.correlations[0]:.4f}",
        f"{result.tests().f[1]:.4f}",
        f"{result.x.std_weights[2, 1]:.4f}",
        f"{result.y.redundancy[0]:.4f}",
        "hotelling_lawley",
    ):
        assert expected in text
        assert expected in result.summary()._repr_html_()


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_tables_become_frames(backend):
    result = cancor.fit(X, Y)
    frames = result.summary().to_frames(backend)
    assert_allclose(np.asarray(frames["x_loadings"]["cc2"]), result.x.loadings[:, 1])
    assert_allclose(np.asarray(frames["tests"]["pvalue"]), result.tests().pvalue)
    assert len(result.overall_tests().to_frame(backend)) == 4


def test_under_ridge_the_two_correlations_are_told_apart():
    result = cancor.fit(X, Y, reg=0.5)
    text = str(result.summary())
    assert re.search(
        rf"{result.correlations[0]:.4f} .* {result.penalized_correlations[0]:.4f}", text
    )
    assert "penalized: the singular value" in text
    assert "permutation_test" in text


def test_large_results_stay_readable():
    wide = cancor.fit(*linked(40, 20_000, 30), reg="auto").summary()
    x, y = linked(3000, 20, 2, 2)
    x[5] = 0
    batch = cancor.fit(x, y, on_error="nan").summary()
    for summary in (wide, batch):
        assert len(str(summary).splitlines()) < 170
        assert max(map(len, str(summary).splitlines())) < 110
        assert len(summary._repr_html_()) < 40_000
    assert "20 of 20000 rows" in str(wide)
    assert len(wide.to_frames()["x_loadings"]) == 20_000
    assert "1 failed" in str(batch)
    assert "late" in str(cancor.fit_groups(X, Y, ["early", "late"] * 40).summary())


def test_names_stay_text():
    result = cancor.fit(pd.DataFrame(X, columns=NAMES), Y)
    page = result.summary()._repr_html_()
    assert "<b>" not in page
    assert "&lt;b&gt;bold" in page
    assert "a&amp;b" in page
    assert not re.search(r"\$[^<]", page)
    assert r"two\nlines" in str(result.summary())
    for plot in (cancor.plot.loadings, cancor.plot.circle):
        ax = plot(result)
        ax.figure.savefig(io.BytesIO())  # Parsing the name as a formula would raise here.
        assert NAMES[1] in [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]


def test_every_result_has_a_short_repr():
    result, spread = cancor.fit(X, Y), cancor.bootstrap(X, Y, n_resamples=20)
    first = f"{result.correlations[0]:.4g}"
    for value, expected in [
        (result, first),
        (result.x, "rank 4"),
        (cancor.fit([X] * 3, Y), "batch (3,)"),
        (result.tests(), "wilks"),
        (result.overall_tests(), "pillai"),
        (cancor.prepare(Y), "(80, 3)"),
        (cancor.Moments().update(X, Y), "80 samples"),
        (cancor.tune(X, Y), "10 x 10"),
        (cancor.cross_validate(X, Y), "5 folds"),
        (cancor.permutation_test(X, Y), first),
        (spread, "95% intervals"),
        (spread.x, "(4, 3)"),
    ]:
        assert expected in repr(value)
        assert len(repr(value)) < 500


def test_plots_draw_the_numbers_on_the_given_axes():
    result, test = cancor.fit(X, Y), cancor.permutation_test(X, Y, rng=0)
    spread, tuning = (
        cancor.bootstrap(X, Y, n_resamples=50, rng=0),
        cancor.tune(X, Y, grid=([1, 0.1], [0, 1, 9])),
    )
    a, b, c, d, e = plt.subplots(5)[1]
    assert cancor.plot.correlations(test, ax=a) is a
    assert_allclose(a.lines[0].get_ydata(), result.correlations)
    assert_allclose(a.patches[0].get_y(), np.quantile(test.null_correlations, 0.025))
    assert cancor.plot.scores(result, X, Y, 1, ax=b) is b
    assert_allclose(b.collections[0].get_offsets()[:, 1], result.y.transform(Y)[:, 1])
    assert cancor.plot.loadings(spread, side="y", ax=c) is c
    assert_allclose(sorted(bar.get_width() for bar in c.patches), sorted(result.y.loadings[:, 0]))
    assert_allclose(
        sorted(line[0, 0] for line in c.collections[0].get_segments()),
        sorted(spread.y.loadings.low[:, 0]),
    )
    assert cancor.plot.circle(result, ax=d) is d
    assert_allclose(d.collections[1].get_offsets(), result.y.cross_loadings[:, :2])
    assert cancor.plot.tuning(tuning, ax=e) is e
    assert_allclose(e.images[0].get_array(), tuning.scores[::-1].T)


def test_the_circle_holds_its_points_under_ridge():
    x, y = (side + 4 * side[:, :1] for side in linked(60, 8, 6))
    result = cancor.fit(x, y, reg=np.inf)
    axes = np.linalg.qr(result.x.transform(x)[:, :2])[0]
    for side, points in zip((x, y), cancor.plot.circle(result).collections, strict=True):
        assert_allclose(np.abs(points.get_offsets()), np.abs(np.corrcoef(axes.T, side.T)[2:, :2]))


def test_what_cannot_be_plotted():
    with pytest.raises(ValueError, match="no pair 1"):
        cancor.plot.circle(cancor.fit(X, Y, 1))
    with pytest.raises(ValueError, match=r"result\[i\]"):
        cancor.plot.correlations(cancor.fit([X] * 2, Y))
