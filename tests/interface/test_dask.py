import os
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import cancor
import reference
from support import EPS, assert_same, ill_conditioned, library, linked

X, Y = linked(1000, 5, 3)
FRAME = pd.DataFrame(np.c_[X, Y], columns=list("abcdeuvw"))


def dask_frames():
    library("pyarrow")  # Dask's frames need it; its arrays do not.
    return library("dask.dataframe")


def partitioned(frame, parts):
    return dask_frames().from_pandas(frame, parts)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (da.from_array(X, (50, 5)), da.from_array(Y, (50, 3))),
        lambda: (da.from_array(X, ((0, 1, 399, 600), (2, 3))), da.from_array(Y, (70, 1))),
        lambda: (da.from_array(X, (300, 5)), Y),
        lambda: (partitioned(FRAME, 7)[list("abcde")], partitioned(FRAME, 3)[list("uvw")]),
        lambda: (
            partitioned(FRAME, 4)[list("abcde")].values,
            da.from_array(Y, ((100, 200, 300, 400), 3)),
        ),
        lambda: (
            partitioned(FRAME, 4)[list("abcde")].clear_divisions(),
            partitioned(FRAME, 3)[list("uvw")].clear_divisions(),
        ),
    ],
    ids=["same", "different", "with numpy", "frames", "unknown lengths", "unknown divisions"],
)
def test_any_chunks(make):
    x, y = make()
    result = cancor.fit(x, y, 2, reg=0.1)
    assert_same(result, cancor.fit(X, Y, 2, reg=0.1))
    assert_allclose(result.score(x, y), result.correlations)
    for lazy, expected in (
        (result.x.transform(x), result.x.transform(X)),
        (result.predict(x), result.predict(X)),
    ):
        assert dask.is_dask_collection(lazy)
        assert_allclose(lazy.compute(), expected, atol=1e-12)


@pytest.mark.parametrize("frames", [False, True])
def test_each_chunk_is_read_once_and_transform_reads_none(frames):
    reads = Counter()

    def read(i):
        reads[i] += 1
        part = FRAME[100 * i : 100 * i + 100]
        return part if frames else part.to_numpy()

    if frames:
        both = dask_frames().from_delayed(
            [dask.delayed(read)(i) for i in range(10)], meta=FRAME[:0]
        )
        x, y = both[list("abcde")], both[list("uvw")]
    else:
        both = da.concatenate(
            [da.from_delayed(dask.delayed(read)(i), (100, 8), float) for i in range(10)]
        )
        x, y = both[:, :5], both[:, 5:].rechunk(70)
    result = cancor.fit(x, y)
    result.transform(x, y)
    assert reads == dict.fromkeys(range(10), 1)
    assert result.x.names == (tuple("abcde") if frames else None)


def test_accuracy_weights_and_errors():
    x, y = ill_conditioned(1e8, n=2000)
    result = cancor.correlations(da.from_array(x, 150), da.from_array(y, 170))
    assert_allclose(result, reference.cca(x, y).correlations, 0, 100 * EPS * 1e8)
    x, weights = X.copy(), np.arange(1000) % 3
    x[731, 2] = np.nan
    lazy = da.from_array(x, 100)
    options = {"sample_weight": weights, "missing": "drop"}
    assert_same(cancor.fit(lazy, Y[:, 0], **options), cancor.fit(x, Y[:, 0], **options))
    for call, message in [
        (lambda: cancor.fit(lazy, Y), "row 731, column 2"),
        (lambda: cancor.fit(lazy, Y[:900]), "X has 1000 rows but Y has 900"),
        (lambda: cancor.fit(lazy, Y, reg="auto"), "second pass"),
        (lambda: cancor.tune(lazy, Y), "would have to gather"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_frames_with_different_indexes_are_refused():
    with pytest.raises(ValueError, match="indexes"):
        cancor.fit(partitioned(FRAME, 2), partitioned(FRAME.set_index(FRAME.index + 1), 2))


def test_on_a_cluster_that_loses_a_worker(tmp_path):
    marker = tmp_path / "a worker died"

    def die_once(block, block_id=None):
        if block_id[0] == 13 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster):
        x = da.from_array(X, (40, 5)).map_blocks(die_once, meta=X[:0])
        result = cancor.fit(x, da.from_array(Y, (55, 3)))
        assert marker.exists()
        assert_same(result, cancor.fit(X, Y))
        assert result.n_samples == 1000
        assert_allclose(result.x.transform(x).compute(), result.x.transform(X), atol=1e-12)
        frame = partitioned(FRAME, 5)
        assert_allclose(result.score(frame[list("abcde")], frame[list("uvw")]), result.correlations)


@pytest.mark.parametrize(
    "make",
    [
        lambda: FRAME[["w"]],
        lambda: partitioned(FRAME[["w"]], 4),
        lambda: partitioned(FRAME.w, 1),
        lambda: da.from_array(Y[:, 2], 70),
    ],
    ids=["pandas", "frame", "series", "array"],
)
def test_confounds_of_any_kind(make):
    x, y, confounds = FRAME[list("abcde")], FRAME[list("uv")], make()
    result = cancor.fit(x, y, confounds=FRAME.w)
    lazy = partitioned(x, 3)
    pd.testing.assert_frame_equal(
        result.predict(lazy, confounds=confounds).compute(), result.predict(x, confounds=FRAME.w)
    )
    assert_allclose(result.score(lazy, y, confounds=confounds), result.correlations)


def test_scores_of_few_or_constant_rows_and_the_places_of_errors():
    result = cancor.fit(X, Y)
    for x in (X[:4], X[:4] * 0, X[[3, 2, 1, 0]]):
        assert_allclose(result.score(da.from_array(x, 3), Y[:4]), result.score(x, Y[:4]))
    x = X.copy()
    x[450, 1] = np.nan
    with pytest.raises(ValueError, match="row 450, column 1"):
        result.x.transform(da.from_array(x, 100)).compute()
    with pytest.raises(TypeError, match="not Delayed"):
        cancor.fit(dask.delayed(X), Y)
    with pytest.raises(ValueError, match="row 50 of its chunk"):
        result.x.transform(partitioned(pd.DataFrame(x), 10)).compute()


@pytest.fixture
def parquet(tmp_path):
    keyed = FRAME.assign(key=np.random.default_rng(0).permutation(1000), spare=1.0)
    partitioned(keyed, 5).to_parquet(tmp_path / "rows")
    return dask_frames().read_parquet(tmp_path / "rows")


def test_only_the_chosen_columns_of_parquet_are_read(parquet, monkeypatch):
    reader = library("dask.dataframe.io.parquet.arrow").ArrowDatasetEngine
    seen, read = set(), reader._read_table.__func__

    def spy(engine, *arguments, **options):
        table = read(engine, *arguments, **options)
        seen.update(name for name in table.column_names if not name.startswith("__"))
        return table

    monkeypatch.setattr(reader, "_read_table", classmethod(spy))
    assert_same(cancor.fit(parquet[["a", "b"]], parquet[["u"]] * 1), cancor.fit(X[:, :2], Y[:, 0]))
    assert seen == {"a", "b", "u"}


@pytest.mark.parametrize("how", ["merge", "sort", "index"])
def test_shuffled_rows_are_paired_rightly_or_refused(parquet, how):
    keys = partitioned(pd.DataFrame({"key": np.arange(1000)}), 4)
    frame = {
        "merge": lambda: parquet.merge(keys, on="key"),
        "sort": lambda: parquet.sort_values("key"),
        "index": lambda: parquet.set_index("key"),
    }[how]()
    x, y = frame[list("abcde")], frame[list("uvw")]
    result = cancor.fit(x, y)
    assert_same(result, cancor.fit(X, Y))
    for unsafe in ((x.values, y.values), (x, parquet[list("uvw")]), (x, Y)):
        for call in (cancor.fit, result.score):
            with pytest.raises(ValueError, match="from one Dask frame"):
                call(*unsafe)


def test_frames_sorted_apart_need_a_unique_index(parquet):
    x, y = (parquet[[*names, "key"]] for names in ("abcde", "uvw"))
    edges = {"divisions": [0, 400, 999]}
    assert_same(
        cancor.fit(x.set_index("key", **edges), y.set_index("key", **edges)), cancor.fit(X, Y)
    )
    x, y = (side.assign(key=side.key // 2).set_index("key", **edges) for side in (x, y))
    with pytest.raises(ValueError, match="from one Dask frame"):
        cancor.fit(x, y)
