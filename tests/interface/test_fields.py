"""xarray: a field goes in, and maps come out."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import cancor
from support import assert_same, linked

X, Y = linked(60, 6, 3)
TIME = pd.date_range("2000", periods=60, freq="MS")
FIELD = xr.DataArray(
    X.T.reshape(2, 3, 60),
    {"lat": [10.5, 20.5], "lon": [1, 2, 3], "time": TIME, "area": (("lat", "lon"), X[:2, :3])},
    ("lat", "lon", "time"),
)
STATIONS = xr.DataArray(Y, {"time": TIME, "station": list("abc")})
PLAIN = cancor.fit(X, Y)


def test_the_rows_are_found_by_name():
    renamed = FIELD.rename(time="day"), STATIONS.rename(time="day")
    assert_same(cancor.fit(*renamed), PLAIN)
    both = FIELD, STATIONS.rename(station="lon").assign_coords(lon=[7, 8, 9])
    assert_same(cancor.fit(*both), PLAIN)
    both = [side.rename(time="day") for side in both]
    with pytest.raises(ValueError, match="with dim="):
        cancor.fit(*both)
    assert_same(cancor.fit(*both, dim="day"), PLAIN)
    assert_same(cancor.fit(both[0], cancor.prepare(both[1], dim="day")), PLAIN)
    assert_same(cancor.Moments().update(*both, dim="day").fit(), PLAIN)
    for call in (cancor.tune, cancor.permutation_test, cancor.bootstrap):
        assert_same(call(*both, dim="day").result, call(X, Y).result)
    assert_same(cancor.fit(X, STATIONS), PLAIN)
    assert_same(cancor.fit(FIELD, Y, dim="time"), PLAIN)
    with pytest.raises(ValueError, match="dim is 'depth'"):
        cancor.fit(FIELD, STATIONS, dim="depth")
    with pytest.raises(TypeError, match="Dataset"):
        cancor.fit(FIELD.to_dataset(name="sst"), STATIONS)


def test_the_labels_of_the_rows_must_agree():
    backwards = STATIONS[::-1]
    for call in (
        lambda: cancor.fit(FIELD, backwards),
        lambda: cancor.fit(FIELD, backwards.to_pandas(), dim="time"),
        lambda: cancor.fit(FIELD, STATIONS, sample_weight=abs(backwards[:, 0])),
        lambda: cancor.fit(FIELD, STATIONS, confounds=backwards.T),
        lambda: cancor.fit_groups(FIELD, STATIONS, backwards.time.dt.year),
        lambda: cancor.fit(FIELD, STATIONS).transform(FIELD, backwards),
        lambda: cancor.fit(FIELD, STATIONS).score(FIELD, backwards),
    ):
        with pytest.raises(ValueError, match="indexes 'time'"):
            call()


def test_cells_are_matched_by_their_coordinates(tmp_path):
    result = cancor.fit(FIELD, STATIONS)
    result.save(tmp_path / "model")
    turned = FIELD.transpose("lon", "time", "lat").isel(lat=[1, 0])
    for model in (result, cancor.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
        scores = model.x.transform(turned)
        assert scores.dims == ("time", "pair")
        assert scores.indexes["time"].equals(TIME)
        assert_allclose(scores, PLAIN.x.transform(X))
        assert_allclose(model.x.transform(turned.isel(time=3)), scores[3])
        assert_allclose(model.score(turned, STATIONS.T[::-1]), PLAIN.correlations)
        assert_allclose(model.predict(turned).sel(station="b"), PLAIN.predict(X)[:, 1])
        back = model.x.inverse_transform(scores)
        assert_allclose(back.sel(lat=20.5, lon=1), PLAIN.x.inverse_transform(scores.values)[:, 3])
        xr.testing.assert_identical(model.x.to_xarray(), result.x.to_xarray())
    with pytest.raises(ValueError, match=r"along 'lat', is missing the column 10\.5"):
        result.x.transform(FIELD.assign_coords(lat=[11, 20.5]))
    with pytest.raises(ValueError, match="needs those that were fitted"):
        result.x.transform(FIELD.rename(lat="y"))
    stream = cancor.Moments().update(FIELD[..., :9], STATIONS[:9])
    assert_same(stream.update(turned.isel(time=slice(9, 60)), STATIONS[9:]).fit(), PLAIN)


def test_frames_and_fields_share_their_names():
    frame = STATIONS.to_pandas()
    for fitted, given in ((frame, STATIONS[:, ::-1]), (STATIONS, frame.iloc[:, ::-1])):
        view = cancor.fit(X, fitted).y
        assert view.names == tuple("abc")
        assert_allclose(view.transform(given), PLAIN.y.transform(Y))
        assert_allclose(view.to_xarray().weights, PLAIN.y.weights)


@pytest.mark.parametrize("stacked", [False, True])
def test_maps_of_a_field_with_land(stacked):
    field = FIELD.where((FIELD.lat > 15) | (FIELD.lon > 1), -99).assign_attrs(_FillValue=-99)
    field = field.stack(cell=("lat", "lon")) if stacked else field
    with pytest.raises(ValueError, match=r"Column \(10.5, 1\) of X is missing in every row"):
        cancor.fit(field, STATIONS)
    maps = cancor.fit(field, STATIONS, missing="drop").x.to_xarray()
    maps = (maps.unstack() if stacked else maps).transpose("lat", "lon", "pair")
    sea = cancor.fit(X[:, 1:], Y).x
    assert_allclose(maps.area, FIELD.area)
    for name, land in (("weights", 0), ("loadings", np.nan), ("cross_loadings", np.nan)):
        assert_allclose(maps[name].values.reshape(6, 3), np.r_[[[land] * 3], getattr(sea, name)])


def test_maps_of_groups():
    result = cancor.fit_groups(FIELD, STATIONS, FIELD.time.dt.month > 6)
    assert_allclose(result.x.to_xarray().loadings.values.reshape(2, 6, 3), result.x.loadings)
