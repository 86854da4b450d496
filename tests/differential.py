"""Random problems through every entry point, against the reference.

    python tests/differential.py COUNT [FIRST_SEED] [large]

With "large", every problem is of a size at which products in float32 pay.
Set CANCOR_ISA to run another instruction set. The test suite runs a short slice.
"""

import pickle
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np

import cancor
import reference

EPS = np.finfo(float).eps
ENTRIES = (
    "fit",
    "correlations",
    "batch",
    "shared",
    "prepared",
    "groups",
    "moments",
    "cov",
    "named",
)


def mixed(rng, values, most):
    """Mix the columns to a power-law or geometric spectrum, with kappa up to 10^most."""
    cols, decades = values.shape[1], rng.uniform(0, most)
    steps = np.log(np.arange(1, cols + 1)) if rng.random() < 0.6 else np.arange(cols)
    rotation = np.linalg.qr(rng.standard_normal((cols, cols)))[0]
    return values * 10.0 ** (-decades * steps / max(steps[-1], 1e-9)) @ rotation


def side(rng, shared, cols, narrow):
    """Return columns of known rank, and the type to hold them in."""
    n = len(shared)
    rank = cols if rng.random() < 0.7 else rng.integers(1, cols + 1)
    values = rng.standard_normal((n, rank)) + shared @ rng.standard_normal((2, rank)) * rng.random()
    if narrow in (np.float32, np.float16) and rng.random() < 0.6:  # Rounded, and often widened.
        values = mixed(rng, values, 4.5 if narrow is np.float32 else 1.7)
        values = (values + rng.choice([0, 3]) * values.std(0)).astype(narrow).astype(float)
        copies = values[:, rng.integers(rank, size=cols - rank)]
        return np.hstack([values, copies])[:, rng.permutation(cols)], rng.choice([narrow, float])
    if narrow:  # Whole numbers, so that every type holds the dependent columns exactly.
        values = np.round(4 * values)
        mix = rng.integers(-1, 2, (rank, cols - rank)) * (
            rng.random((rank, cols - rank)) < 2 / rank
        )
        return np.hstack([values, values @ mix])[:, rng.permutation(cols)], narrow
    if rng.random() < 0.6:
        if rng.random() < 0.3:  # The link lies in the weakest direction.
            values[:, -1] = shared[:, 0] + rng.choice([0.01, 0.5]) * rng.standard_normal(n)
        values = mixed(rng, values, 9.5 if rank == cols and rank < n - 1 else 5)
    low_rank = rng.random() < 0.3
    extra = [
        values @ rng.standard_normal(rank)
        if low_rank
        else (np.full(n, 0.1), values[:, 0], values.sum(1), np.zeros(n))[rng.integers(4)]
        for _ in range(cols - rank)
    ]
    values = np.column_stack([values, *extra])[:, rng.permutation(cols)]
    return values + rng.choice([0, 3]) * values.std(0), np.float64


def large_side(rng, shared, cols, narrow):
    """As `side`, but mostly within the reach of float32, and with rows that sum unevenly."""
    if rng.random() < 0.1:
        return side(rng, shared, cols, narrow)
    n, kind = len(shared), rng.integers(8)
    values = rng.standard_t(3 if kind == 0 else 50, (n, cols))
    values += shared @ rng.standard_normal((2, cols)) * rng.choice([0, 0.05, 0.3, 3])
    if kind == 1:
        values += values.cumsum(0) * rng.choice([0.03, 0.3])
    if kind == 2:
        values *= np.exp(rng.choice([1, 4]) * np.sin(np.linspace(0, 9, n)))[:, None] / 50
    values = mixed(rng, values, rng.choice([0, 2, 3]))
    values /= values.std(0)
    if kind == 3:
        values = np.maximum(values, rng.choice([0, 1.5]))
    if kind == 4:
        values = np.sign(values + rng.random()) * rng.choice([1, 0.3, 1.0009765625])
    values = values + rng.choice([0, 3])
    dtype = np.float32 if narrow else np.float64
    return values.astype(dtype).astype(float), dtype


def laid_out(rng, values, dtype):
    values = values.astype(dtype)
    kind = rng.integers(7)
    if kind == 0:
        return np.asfortranarray(values)
    if kind == 1:
        return np.repeat(values, 2, axis=1)[:, ::2]
    if kind == 2:
        return values[::-1, ::-1].copy()[::-1, ::-1]
    if kind == 3:
        return values.astype(values.dtype.newbyteorder())
    if kind == 4:
        return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)
    return values


def make(seed, large=False):
    rng = np.random.default_rng(seed)
    most = rng.choice([4, 12, 30, 70, 260], p=[0.3, 0.35, 0.25, 0.095, 0.005])
    p, q = rng.integers(1, most + 1, 2)
    n = int(
        rng.choice(
            [rng.integers(3, p + q + 4), p + q + rng.integers(4, 60), rng.integers(300, 700)]
        )
    )
    if most <= 30 and rng.random() < 0.03:  # Long enough for a basis from a few rows.
        n = int(rng.integers(4000, 16_000))
    tol = rng.choice([1e-10, 1e-12, 1e-7, 1e-4, 1e-2], p=[0.6, 0.05, 0.1, 0.15, 0.1])
    if large:
        few_columns = tol > 1e-6 and rng.random() < 0.5
        p, q = rng.integers(*((30, 90) if few_columns else (170, 330)), 2)
        n = int(rng.integers(8000, 20_000) if few_columns else (p + q) * rng.uniform(1.5, 8))
    shared = rng.standard_normal((n, 2))
    narrow = rng.choice(
        [None, np.float32, np.float16, np.int16, np.longdouble], p=[0.68, 0.17, 0.07, 0.05, 0.03]
    )
    if large and narrow:
        narrow = np.float32
    sides = ((large_side if large else side)(rng, shared, cols, narrow) for cols in (p, q))
    clean, types = zip(*sides, strict=True)
    reg = (0.0, 0.0)
    if rng.random() < (0.9 if p + q >= n else 0.35):
        chances = [0.1, 0.04, 0.06, 0.15, 0.25, 0.2, 0.1, 0.1]
        reg = tuple(rng.choice([0, 1e-9, 1e-6, 1e-3, 0.1, 10, 1e6, np.inf], 2, p=chances))
    scale = rng.random() < 0.75
    # Powers of two change the units without changing the problem.
    reach = rng.choice([0, 40, 560]) if narrow is None and (scale or not any(reg)) else 0
    units = [2.0 ** rng.integers(-reach, reach + 1, cols) for cols in (p, q)]
    entry = rng.choice(ENTRIES[:2] if large else ENTRIES)
    k = None if rng.random() < 0.6 else int(rng.integers(1, min(p, q, n - 1) + 1))
    if large and rng.random() < 0.8:
        k = int(rng.choice([1, 1, 2, 3, 5]))
    plain = entry == "cov"
    return SimpleNamespace(
        rng=rng,
        entry=entry,
        clean=clean,
        narrow=narrow,
        units=[np.ones(p), np.ones(q)] if plain else units,
        data=[laid_out(rng, c * u, t) for c, u, t in zip(clean, units, types, strict=True)],
        k=k,
        tol=max(tol, 1e-10) if entry in ("moments", "cov", "named") else tol,
        options={"reg": reg, "scale": bool(scale)},
        weights=rng.integers(0, 4, n) if rng.random() < 0.2 and not plain else None,
        confounds=rng.standard_normal((n, 2)) + shared
        if rng.random() < 0.15 and n > 8 and entry not in ("cov", "moments")
        else None,
    )


def run(case):
    """Return the result, or only its correlations, through the case's entry point."""
    (x, y), rng, k = case.data, case.rng, case.k
    extras = {"sample_weight": case.weights, "confounds": case.confounds}
    options = case.options | extras | {"tol": case.tol}
    if case.entry == "correlations":
        return cancor.correlations(x, y, k, **options)
    if case.entry == "named":
        return cancor.fit(x, y, k, solver=rng.choice(["eigh", "geneig", "svd"]), **options)
    if case.entry == "cov":
        p, joint = x.shape[1], np.cov(reference.centred(np.hstack(case.clean)).T)
        return cancor.fit_cov(
            joint[:p, :p], joint[p:, p:], joint[:p, p:], k, n_samples=len(x), **case.options
        )
    if case.entry == "moments":
        parts = [cancor.Moments(), cancor.Moments()]
        for rows in np.split(
            np.arange(len(x)), np.sort(rng.integers(0, len(x), rng.choice([0, 2, 5, 40])))
        ):
            weights = None if case.weights is None else case.weights[rows]
            parts[rng.integers(2)].update(x[rows], y[rows], sample_weight=weights)
        return pickle.loads(pickle.dumps(parts[0])).merge(parts[1]).fit(k, **case.options)
    count = int(rng.integers(2, 11))
    own = int(rng.integers(count))

    def among_others(values):
        others = rng.integers(-9, 9, (count, *values.shape)).astype(values.dtype)
        others[own] = values
        return others

    if case.entry == "batch":
        result = cancor.fit(among_others(x), among_others(y), k, on_error="nan", **options)[own]
    elif case.entry == "shared":
        result = cancor.fit(
            among_others(x)[:, None], among_others(y), k, on_error="nan", **options
        )[own, own]
    elif case.entry == "prepared":
        bank = cancor.prepare(among_others(y), reg=options["reg"][1], scale=options["scale"])
        result = cancor.fit(x, bank, k, on_error="nan", **options)[own]
    elif case.entry == "groups":
        order = rng.permutation(count * len(x))
        tiled = {
            name: None if v is None else np.concatenate([v] * count)[order]
            for name, v in extras.items()
        }
        rows = (np.concatenate(among_others(values))[order] for values in (x, y))
        result = cancor.fit_groups(*rows, order // len(x), k, on_error="nan", **options | tiled)[
            own
        ]
    else:
        result = cancor.fit(x, y, k, **options)
    if not result.ok:
        raise cancor.DegenerateError
    return result


def condition(values):
    varying = values[:, np.ptp(values, axis=0) > 0]
    singular = np.linalg.svd(varying / np.linalg.norm(varying, axis=0), compute_uv=False)
    # Nothing can be asked of a direction that is near the threshold of the rank.
    unclear = np.any((singular > 2e-14) & (singular < 1e-10))
    return np.inf if unclear else singular[0] / singular[singular > 1e-12][-1]


def near_rounding(values, centred, dtype):
    """Whether a direction that is not null is under 16 times its noise, or the sum is short."""
    varying = np.ptp(values, axis=0) > 0
    if np.array_equal(values, np.round(values)):
        return False
    values, centred = values[:, varying], centred[:, varying]
    noise = np.linalg.norm(np.spacing(np.abs(values).astype(dtype)).astype(float), axis=0) / 12**0.5
    singular = np.linalg.svd(centred / noise, compute_uv=False)
    # Rounding has a singular value of about sqrt(p / n) in the rows of a wide side.
    least = 16 * max(1, (values.shape[1] / len(values)) ** 0.5)
    allowed = min(0.02 * np.linalg.norm(centred), 450 * noise.sum())
    return np.any((singular > 1e-4) & (singular < least)) or (
        np.linalg.norm(centred.sum(1)) < allowed
    )


def check_predictions(case, result, rows, bound):
    """Predictions of the training rows are a regression on the scores and confounds."""
    extra = {} if case.confounds is None else {"confounds": case.confounds[rows]}
    x, y = case.data[0][rows], case.clean[1][rows]
    design = np.column_stack([np.ones(len(x)), result.x.transform(x, **extra), *extra.values()])
    singular = np.linalg.svd(design[:, design.any(0)], compute_uv=False)
    wanted = design @ np.linalg.lstsq(design, y)[0]
    if (reg := result.reg[0]) > 0:
        scale = case.options["scale"]
        weights = result.x.std_weights if scale else result.x.weights
        scores = design[:, 1 : 1 + weights.shape[1]]
        wanted = reference.prediction(scores, y, weights, reg, scale, extra.get("confounds"))
    error = np.abs(result.predict(x, **extra) / case.units[1] - wanted)
    tolerance = 100 * bound * (singular[0] / singular[-1]) ** 2
    assert np.all(error <= tolerance * np.abs(y).max(0)), "the predictions are wrong"


def check_folds(case):
    """Cross-validation gives what a refit of each fold does, where that is well determined."""
    (x, y), n = case.data, len(case.data[0])
    extras = {"sample_weight": case.weights, "confounds": case.confounds}
    count = int(case.rng.choice([2, 5, 33]))
    fold_of = case.rng.permutation(n) % count
    folds = [(np.flatnonzero(fold_of != i), np.flatnonzero(fold_of == i)) for i in range(count)]
    try:
        scores = cancor.cross_validate(x, y, 1, cv=folds, **case.options, **extras)
    except ValueError:
        return  # Some fold has too few rows.
    train, test = folds[fold := case.rng.integers(count)]

    def of(rows):
        return {name: values[rows] for name, values in extras.items() if values is not None}

    refit = cancor.fit(x[train], y[train], **case.options, **of(train))
    values = np.r_[refit.penalized_correlations, 0]
    used = train if case.weights is None else train[case.weights[train] > 0]
    kappa = max(
        condition(reference.centred(c[used], of(used).get("confounds"))) for c in case.clean
    )
    held_out = scores.fold_correlations[fold, 0]
    if kappa < 1e7 and values[0] - values[1] > 1e-2 * values[0] > 0 and not np.isnan(held_out):
        error = abs(held_out - refit.score(x[test], y[test], **of(test))[0])
        assert error <= 1e-7 + 1e4 * EPS * kappa, f"a fold is off by {error:.3g}; kappa {kappa:.3g}"


def check(seed, large=False):
    """Return what became of a problem; raise AssertionError at a wrong answer."""
    case = make(seed, large)
    n = len(case.clean[0])
    rows = np.arange(n) if case.weights is None else np.repeat(np.arange(n), case.weights)
    distinct = len(set(rows))
    if distinct < 3 + 3 * (case.confounds is not None) or not all(
        np.ptp(c[rows], axis=0).any() for c in case.clean
    ):
        return "too small"
    if case.entry == "moments" and (case.k or min(c.shape[1] for c in case.clean)) >= distinct:
        return "too small"
    confounds = None if case.confounds is None else case.confounds[rows]
    x, y = (reference.centred(values[rows], confounds) for values in case.clean)
    kappa = max(condition(x), condition(y))
    noisy = case.narrow in (np.float16, np.float32) and any(
        near_rounding(values[rows], side, case.narrow)
        for values, side in zip(case.clean, (x, y), strict=True)
    )
    if noisy or kappa > (1e4 if case.entry == "cov" else 1e10):
        return "beyond the promise"
    expected = reference.cca(x, y, **case.options)
    ranks, regs = np.array([expected.x.rank, expected.y.rank]), np.array(case.options["reg"])
    room = distinct - 1 - (0 if confounds is None else 2)
    forced = np.any((regs == 0) & (ranks >= room)) or (not regs.any() and ranks.sum() > room)
    # Such a correlation may be taken for one that hidden lack of rows has forced.
    suspect = not regs.all() and expected.correlations.max() > 1 - 1e-6
    try:
        result = run(case)
    except cancor.DegenerateError:
        assert forced or (suspect and 2 * ranks[regs == 0].sum() > room), "refused as degenerate"
        return "degenerate"
    except ValueError as error:
        if case.entry == "named" and "cannot reach" in str(error):
            return "solver refused"
        raise
    assert not forced, "a degenerate problem was solved"

    bound = case.tol + 100 * EPS * kappa
    if case.entry == "cov":  # There a null direction is known only to eps, beside its penalty.
        nulls = (
            (side.shape[1] if case.options["scale"] else side.var(0).sum()) / reg
            for side, rank, reg in zip((x, y), ranks, regs, strict=True)
            if reg and rank < np.count_nonzero(side.any(0))
        )
        bound = 1e-10 + 100 * EPS * max(kappa**2, *nulls, 1)
    bound = max(bound, 1e-6) if case.entry == "named" else bound
    correlations = result if case.entry == "correlations" else result.correlations
    k = min(len(correlations), ranks.min())
    assert not correlations[k:].any(), "a pair past the rank is not zero"
    # Vectors, and under ridge the correlations too, are only as certain as the gaps allow.
    values = expected.penalized_correlations
    edges = np.concatenate(
        [[np.inf], values, [0 if regs.any() or ranks[0] != ranks[1] else -values[-1]]]
    )
    size = max(values[0], 1e-12 if regs.any() else 1e-3)
    if values[0] < 1e-14:  # A few whole numbers can be exactly uncorrelated.
        assert correlations.max() < bound
        return "right"
    gaps = np.minimum(-np.diff(edges)[:-1], -np.diff(edges)[1:])[:k] / size
    slack = bound / np.clip(gaps, 1e-16, 1)

    def close(name, got, wanted, tolerance):
        excess = np.max(np.abs(got[..., :k] - wanted[..., :k]) / tolerance)
        assert excess <= 1, f"{name} is off by {excess:.3g} times its bound; kappa {kappa:.3g}"

    close("correlations", correlations, expected.correlations, slack if regs.any() else bound)
    if case.entry == "correlations":
        return "right"
    close("penalized", result.penalized_correlations, values, bound * (size if regs.any() else 1))
    assert [result.x.rank, result.y.rank] == list(ranks), "the ranks differ"
    assert result.n_samples == len(rows)
    weights = [
        view.weights * units[:, None]
        for view, units in zip((result.x, result.y), case.units, strict=True)
    ]
    scores = np.hstack([x @ weights[0][:, :k], y @ weights[1][:, :k]])
    covariance = scores.T @ scores / (len(rows) - 1)
    if not regs.any():
        wanted = np.eye(2 * k) + np.kron([[0, 1], [1, 0]], np.diag(correlations[:k]))
        assert np.abs(covariance - wanted).max() <= 100 * bound, "the scores' covariance is wrong"
    close("variance", np.diag(covariance).reshape(2, k), np.ones((2, k)), 100 * bound)
    close("Pearson", np.diag(covariance, k), correlations, 100 * bound)
    signs = np.sign(np.sum(result.x.loadings[:, :k] * expected.x.loadings[:, :k], axis=0))
    for view, wanted, own in zip(
        (result.x, result.y), (expected.x, expected.y), weights, strict=True
    ):
        for name in ("loadings", "cross_loadings"):
            close(name, getattr(view, name)[:, :k] * signs, getattr(wanted, name), 100 * slack)
        largest = np.abs(wanted.weights[:, :k]).max(0)
        close("weights", own[:, :k] * signs, wanted.weights, 100 * slack * largest * kappa)
    leading = np.take_along_axis(result.x.loadings, np.abs(result.x.loadings).argmax(0)[None], 0)
    assert (leading >= 0).all(), "the sign rule is broken"
    if case.entry == "fit":
        # A prediction depends on the span of the k pairs. By the theorem of Davis and Kahan, an
        # error of `bound` turns that by bound / gap, the gap being to the first pair left out.
        # Under a ridge each pair has a slope of its own, so every gap counts.
        last_gap = (edges[k] - edges[k + 1]) / size
        turned = slack.max() if regs[0] > 0 else bound / np.clip(last_gap, 1e-16, 1)
        check_predictions(case, result, rows, turned)
        check_folds(case)
    return "right"


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    large, outcomes = "large" in sys.argv, Counter()
    for seed in range(first, first + int(sys.argv[1])):
        try:
            outcomes[check(seed, large)] += 1
        except np.linalg.LinAlgError:
            outcomes["the reference failed"] += 1
        except (AssertionError, ValueError, RuntimeError) as error:
            case = make(seed, large)
            shapes = [values.shape for values in case.data]
            print(
                seed,
                case.entry,
                shapes,
                case.data[0].dtype,
                case.k,
                case.options | {"tol": case.tol},
                error,
                flush=True,
            )
            outcomes["WRONG"] += 1
    print(dict(outcomes))
    sys.exit(outcomes["WRONG"] > 0)
