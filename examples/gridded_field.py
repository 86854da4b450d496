"""Link sea temperature to rainfall: simulated fields with land cells go in, and maps come out."""

import numpy as np
import xarray as xr

import cancor

rng = np.random.default_rng(0)
axes = {"month": np.arange(480), "lat": np.arange(-30, 31, 3), "lon": np.arange(120, 281, 4)}
month, lat, lon = xr.broadcast(*(xr.DataArray(at, {name: at}) for name, at in axes.items()))
cycle = xr.DataArray(rng.standard_normal(480), {"month": axes["month"]})


def field(centre):
    """Return noise, and a patch on the equator that follows the cycle."""
    patch = np.exp(-((lat / 10) ** 2) - ((lon - centre) / 25) ** 2)
    return cycle * patch + rng.standard_normal(patch.shape)


sea = field(220).where(lon < 260)  # Land has no values.
rain = field(160)

result = cancor.fit(sea, rain, 2, pca=10, missing="drop", dim="month")
held_out = cancor.cross_validate(sea, rain, 2, pca=10, missing="drop", dim="month")
print("Held-out correlations:", held_out.correlations.round(2))

loadings = result.x.to_xarray().loadings[..., 0]
peak = loadings.isel(abs(loadings).argmax(...))
print(f"The sea's pattern peaks at latitude {peak.lat.item()}, longitude {peak.lon.item()}")
print(f"Land cells left blank: {loadings.isnull().sum().item()} of {loadings.size}")
