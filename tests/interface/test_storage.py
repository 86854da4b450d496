import datetime
import io
import os
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
from support import ROOT, assert_identical, assert_same, ill_conditioned, linked, run_python

X, Y = linked(60, 3, 2)


def through_a_file(value, folder):
    value.save(folder / "model.npz")
    return cancor.load(folder / "model.npz")


@pytest.fixture(params=["file", "pickle"])
def restore(request, tmp_path):
    if request.param == "file":
        return lambda value: through_a_file(value, tmp_path)
    return lambda value: pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "make",
    [
        lambda: cancor.fit(X, Y, 1),
        lambda: cancor.fit(
            pd.DataFrame(X, columns=["é\0", 7, ("a", 1.5)]),
            pd.Series(Y[:, 0], name=datetime.date(2020, 1, 2)),
        ),
        lambda: cancor.fit(X, Y, reg=(np.inf, 2), scale=False),
        lambda: cancor.fit([[X, X * 0]], Y, on_error="nan"),
        lambda: cancor.fit(np.empty((0, 60, 3)), Y),
        lambda: cancor.fit_cov(1, 1, 0.5),
        lambda: cancor.fit_groups(X, Y, pd.Series(["a", "b"] * 30)),
        lambda: cancor.fit_groups(X, Y, [datetime.date(2020, 1, 1 + i % 2) for i in range(60)]),
        lambda: cancor.fit_groups(X, Y, (np.arange(60) % 2).astype("datetime64[M]")),
    ],
)
def test_results_come_back_whole(make, restore):
    result = make()
    loaded = restore(result)
    assert_identical(loaded, result)
    assert (loaded.x.names, loaded.y.names) == (result.x.names, result.y.names)
    assert_array_equal(loaded.groups, result.groups)
    assert str(loaded.summary()) == str(result.summary())
    assert not loaded.x.weights.flags.writeable


def test_moments_come_back_whole(restore):
    x, y = ill_conditioned(1e8)
    moments = cancor.Moments().update(*linked(20, 4, 4)).update(x * 1e9, y * 1e9)
    loaded = restore(moments)
    assert_identical(loaded.update(x, y).fit(), moments.update(x, y).fit())
    assert restore(cancor.Moments()).n_samples == 0


def test_other_results_pickle():
    spread = pickle.loads(pickle.dumps(cancor.bootstrap(X, Y, n_resamples=9)))
    assert_identical(spread.result, cancor.fit(X, Y))
    assert_array_equal(pickle.loads(pickle.dumps(spread.result.y)).weights, spread.result.y.weights)


def test_a_model_scores_rows_in_another_process(tmp_path):
    result = cancor.fit(X, Y, confounds=np.arange(60))
    result.save(tmp_path / "model")
    code = (
        "import sys, cancor; print(*cancor.load(sys.argv[1]).x.transform([1, 2, 3], confounds=[4]))"
    )
    printed = run_python(code, tmp_path / "model", CANCOR_ISA="baseline")
    assert_allclose(np.array(printed.split(), float), result.x.transform([1, 2, 3], confounds=[4]))


def format_1_data():
    """What the files in tests/data were fitted on. They must never be written again."""
    t = np.arange(40.0)
    x = pd.DataFrame({"a": np.sin(t), "b": np.cos(2 * t), "c": t % 7})
    return x, pd.DataFrame({"u": np.sin(t) + t % 3, "v": t % 7 + t % 5}), pd.Series(t, name="t")


def test_files_of_format_1_open():
    x, y, t = format_1_data()
    result = cancor.load(ROOT / "tests/data/result_format_1.npz")
    expected = cancor.fit_groups(x, y, ["p", "q"] * 20, reg=(0.5, 0), confounds=t)
    assert_same(result, expected)
    assert_allclose(result[1].predict(x, confounds=t), expected[1].predict(x, confounds=t))
    assert str(result[0].summary()) == str(expected[0].summary())
    assert result.groups.tolist() == ["p", "q"]
    moments = cancor.load(ROOT / "tests/data/moments_format_1.npz")  # The first 2 rows, then 28.
    result = moments.update(x[30:][["c", "b", "a"]], y[30:]).fit()
    assert_same(result, cancor.fit(x, y))
    assert_allclose(result.tests().pvalue, cancor.fit(x, y).tests().pvalue)


def test_moments_of_format_2_open():
    """Those in the file were summed in a basis, and their shares written with three decimals."""
    x, y, _ = format_1_data()
    x = (np.exp(x) / np.exp(x).sum(axis=1).to_numpy()[:, None]).round(3)
    y["v"] = y["u"] + 1e-6 * y["v"]
    moments = cancor.load(ROOT / "tests/data/moments_format_2.npz")  # The first 30 rows.
    assert moments.fit().x.rank == 2
    assert_same(moments.update(x[30:], y[30:]).fit(), cancor.fit(x, y), 1e-7)


def test_saving_is_atomic_and_keeps_permissions(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    cancor.fit(X, Y).save(path)
    path.chmod(0o600)
    mode = path.stat().st_mode
    cancor.fit(X, Y, 1).save(path)
    assert path.stat().st_mode == mode

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"model\.npz"):
        cancor.fit(X, Y).save(path)
    assert cancor.load(path).correlations.shape == (1,)
    assert os.listdir(tmp_path) == ["model.npz"]


@pytest.mark.parametrize(
    "value", [cancor.fit(X, Y), cancor.Moments().update(X, Y)], ids=["result", "moments"]
)
def test_bad_files(tmp_path, value):
    path = tmp_path / "model.npz"
    value.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))

    def refused(message):
        with pytest.raises(ValueError, match=message):
            cancor.load(path)

    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        refused("truncated, damaged or not a cancor file")
    np.savez(path, weights=X)
    refused("not a cancor file")
    np.savez(path, **arrays | {"format_version": 3})
    refused("newer.*upgrade")
    for name in set(arrays) - {"kind"}:
        np.savez(path, **{key: item for key, item in arrays.items() if key != name})
        refused("damaged")
    name = "x_mean" if "x_mean" in arrays else "scatter"
    for wrong in (np.zeros(7), np.array([print], object)):
        np.savez(path, **arrays | {name: wrong})
        refused("damaged")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    )
    path.write_bytes(whole)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("huge.npy", header.getvalue())
    refused("claims more data")


@pytest.mark.parametrize(
    "names",
    [
        pd.period_range("2000", periods=3, freq="M"),
        pd.date_range("2000", periods=3, freq="ns"),
        [("lag", pd.Timedelta(days=i)) for i in range(3)],
    ],
    ids=["periods", "nanoseconds", "tuples"],
)
def test_unusual_names_still_match(names, restore):
    x = pd.DataFrame(X).set_axis(names, axis=1)
    result, moments = cancor.fit(x, Y), cancor.Moments().update(x, Y)
    assert_allclose(restore(result).x.transform(x.iloc[:, ::-1]), result.x.transform(X))
    assert moments.merge(restore(moments)).n_samples == 120
    assert pickle.loads(pickle.dumps(result)).x.names == result.x.names


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, result = tmp_path / "pipe", cancor.fit(*linked(30, 2, 2))
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        result.save(pipe)
        (tmp_path / "copy").write_bytes(received.result(60))
    assert pipe.is_fifo()
    assert_array_equal(cancor.load(tmp_path / "copy").x.weights, result.x.weights)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs to give files away")
def test_a_file_keeps_its_owner(tmp_path):
    path = tmp_path / "model"
    path.touch()
    os.chown(path, 1234, 4321)
    cancor.fit(*linked(30, 2, 2)).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)


def test_pickles_of_the_first_release_open():
    old = pickle.loads((ROOT / "tests/data/objects_0.1.1.pickle").read_bytes())
    x, y = old.pop("x"), old.pop("y")
    fits = [old["result"], old["moments"].fit(), cancor.fit(x, old["prepared"])]
    for result in (*fits, old["test"].result, old["bootstrap"].result):
        assert_same(result, cancor.fit(x, y))
    assert_allclose(old["view"].transform(y), cancor.fit(x, y).y.transform(y))
    assert_allclose(old["steps"].pvalue, cancor.fit(x, y).tests().pvalue)
    assert old["tuning"].reg == (1, 1)
    assert all(map(repr, old.values()))
