"""Find the few genes, proteins and metabolites that move together, in 100 simulated samples."""

import numpy as np

import cancor

rng = np.random.default_rng(0)
pathway = rng.standard_normal((100, 1))
views = {}
for name, columns in {"genes": 1000, "proteins": 200, "metabolites": 60}.items():
    views[name] = rng.standard_normal((100, columns))
    views[name][:, :10] += 1.2 * pathway  # The first ten columns of each take part.

model = {"n_components": 1, "keep": 10, "reg": np.inf}
result = cancor.fit_views(views, **model)
spread = cancor.bootstrap(views, n_resamples=200, rng=0, **model)
for name, view in result.views.items():
    chosen = np.flatnonzero(view.weights)
    share = spread.views[name].selected[chosen].min()
    print(f"{name}: columns {chosen}, each chosen in {share:.0%} of resamples or more")

print("Held-out correlation:", cancor.cross_validate(views, **model).correlations.round(2))
print("p-value:", cancor.permutation_test(views, n_resamples=199, rng=0, **model).pvalues)
