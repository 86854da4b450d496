import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cancor
from support import library, linked

X, Y = linked(80, 4, 3)
NAMES = ["<b>bold</b>", r"$\frac$ and $x_$", "two\nlines", "a&b"]


@pytest.fixture
def plt():
    yield (pyplot := library("matplotlib.pyplot"))
    pyplot.close("all")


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
    library(backend)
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


def test_names_stay_text_in_plots(plt):
    result = cancor.fit(pd.DataFrame(X, columns=NAMES), Y)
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


def test_plots_draw_the_numbers_on_the_given_axes(plt):
    result, test = cancor.fit(X, Y), cancor.permutation_test(X, Y, rng=0)
    spread, tuning = (
        cancor.bootstrap(X, Y, n_resamples=50, rng=0),
        cancor.tune(X, Y, grid=([1, 0.1], [0, 1, 9])),
    )
    a, b, c, d, e = plt.subplots(5)[1]
    assert cancor.plot.correlations(test, ax=a) is a
    assert_allclose(a.lines[0].get_ydata(), result.correlations)
    band = a.figure.axes[-1].patches[0]
    assert_allclose(band.get_y(), np.quantile(test.null_distribution[:, 0], 0.025))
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


def test_the_circle_holds_its_points_under_ridge(plt):
    x, y = (side + 4 * side[:, :1] for side in linked(60, 8, 6))
    result = cancor.fit(x, y, reg=np.inf)
    axes = np.linalg.qr(result.x.transform(x)[:, :2])[0]
    for side, points in zip((x, y), cancor.plot.circle(result).collections, strict=True):
        assert_allclose(np.abs(points.get_offsets()), np.abs(np.corrcoef(axes.T, side.T)[2:, :2]))


def test_what_cannot_be_plotted(plt):
    with pytest.raises(ValueError, match="no pair 1"):
        cancor.plot.circle(cancor.fit(X, Y, 1))
    with pytest.raises(ValueError, match=r"result\[i\]"):
        cancor.plot.correlations(cancor.fit([X] * 2, Y))


def test_held_out_scores_are_plotted_by_label_and_training_ones_say_so(plt):
    folds, hue = cancor.cross_validate(X, Y), np.array(["_a", "$b$"])[np.arange(len(X)) % 2]
    ax = cancor.plot.scores(folds, pair=1, hue=hue)
    assert_allclose(ax.collections[0].get_offsets()[:, 0], folds.scores[0][1::2, 1])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$b$", "_a"]
    assert ax.get_title().startswith("held-out")
    result = cancor.fit(X, Y)
    assert cancor.plot.scores(result, X, Y).get_title().startswith("training")
    assert cancor.plot.scores(result, X[:9], Y[:9]).get_title().startswith("r =")


def test_the_circle_names_columns_that_crowd_together(plt):
    x, y = (side + 9 * side[:, :1] for side in linked(60, 14, 12))
    assert len(cancor.plot.circle(cancor.fit(x, y, reg=1)).texts) == 20


@pytest.mark.parametrize("reg", [0, 2])
def test_all_pairs_explain_all_the_cross_correlations(reg, plt):
    x, y = linked(60, 3, 5)
    image = cancor.plot.heatmap(cancor.fit(x, y, reg=reg)).images[0].get_array()
    assert_allclose(np.sort(image, None), np.sort(np.corrcoef(x.T, y.T)[:3, 3:], None))


def test_plots_over_windows_and_lags(plt):
    x, y = linked(200, 2, 2)
    rolling, result = cancor.fit(x, y, window=50), cancor.fit(x, y, lags=([0], [3, 0, 1]))
    assert_allclose(cancor.plot.windows(rolling).lines[1].get_ydata(), rolling.correlations[:, 1])
    lines = {line.get_label(): line.get_xydata() for line in cancor.plot.lags(result).lines}
    assert_allclose(lines["y1"], np.c_[[0, 1, 3], result.y.std_weights[[3, 5, 1], 0]])


MODELS = {
    "pca": {"pca": 2},
    "lags": {"lags": range(2)},
    "sparse": {"keep": 2},
    "kernel": {"kernel": "rbf", "reg": 0.1},
    "views": {},
}


@pytest.fixture(scope="module", params=MODELS)
def analyses(request):
    name = request.param
    x, y = linked(60, 4, 3)
    x = pd.DataFrame(x, columns=list("abcd"))
    data = [{"a": x, "b": y, "c": y + linked(60, 3, 3, seed=1)[0]}] if name == "views" else [x, y]
    options = {"n_components": 2, **MODELS[name]}
    spread = cancor.bootstrap(*data, n_resamples=20, rng=0, **options)
    test = cancor.permutation_test(*data, n_resamples=20, rng=0, **options)
    folds = cancor.cross_validate(*data, **options)
    tuning = cancor.tune(*data, **options | {"reg": "cv"}, grid=[0.1, 1])
    return name, data, spread, test, folds, tuning


def test_every_model_has_frames_and_a_summary(analyses):
    name, _, spread, test, folds, tuning = analyses
    view = spread.result.views[0] if name == "views" else spread.result.x
    first = "a@0" if name == "lags" else "a"
    for frame in (view.to_frame(), spread.to_frame()):
        assert frame.query("column == @first and pair == 2").loadings.item() == view.loadings[0, 1]
    assert_allclose(spread.to_frame().loadings_low[1], spread.x.loadings.low[0, 1])
    assert_allclose(folds.to_frame().fold2, folds.fold_correlations[1])
    assert_allclose(tuning.to_frame().score, tuning.scores.ravel())
    assert "Cross-loadings" in str(spread.result.summary())
    assert first in spread.result.summary()._repr_html_()
    library("polars")
    assert_allclose(test.to_frame("polars")["pvalue"], test.pvalues)


def test_every_model_has_plots(analyses, plt):
    _, data, spread, test, folds, tuning = analyses
    plot = cancor.plot
    for ax in (
        plot.correlations(test),
        plot.loadings(spread),
        plot.circle(spread.result),
        plot.heatmap(spread.result),
        plot.scores(spread.result, *data),
        plot.scores(folds),
        plot.tuning(tuning),
    ):
        assert ax.has_data()
        plt.close(ax.figure)
