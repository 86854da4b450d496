"""From 2000 genes and 100 metabolites on 120 simulated samples to results that can be trusted."""

import numpy as np

import cancor

rng = np.random.default_rng(0)
pathway, age = rng.standard_normal((2, 120, 1))
genes = rng.standard_normal((120, 2000)) + age * rng.normal(0, 0.4, 2000)
metabolites = rng.standard_normal((120, 100)) + age * rng.normal(0, 0.4, 100)
genes[:, :150] += 0.6 * pathway  # The one real link, besides age.
metabolites[:, :15] += 0.6 * pathway

tuning = cancor.tune(genes, metabolites, confounds=age)
print(tuning)
print(
    "Training correlations:",
    cancor.correlations(genes, metabolites, 2, reg=tuning.reg, confounds=age).round(3),
)

# The penalty is tuned inside each fold, so these rows had no say in it.
held_out = cancor.cross_validate(genes, metabolites, 2, reg="cv", confounds=age)
print("Held-out correlations:", held_out.correlations.round(3))

# Shrinkage does not look at the pairing of the rows, so one estimate serves every permutation.
test = cancor.permutation_test(genes, metabolites, 2, reg="auto", confounds=age, rng=0)
print("Permutation p-values: ", test.pvalues)

spread = cancor.bootstrap(
    genes, metabolites, 1, reg=tuning.reg, confounds=age, n_resamples=300, rng=0
)
clear = spread.x.loadings.low[:, 0] > 0
print(f"Out-of-bag correlation: {np.median(spread.oob_correlations):.3f}")
print(
    f"Clear loadings: {clear[:150].sum()} of 150 pathway genes, {clear[150:].sum()} of 1850 others"
)
