import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cancor
import reference
from support import assert_same, ill_conditioned, linked


def folds_of(n, count=4):
    rows = np.arange(n)
    return [(rows[rows % count != i], rows[rows % count == i]) for i in range(count)]


def refitted(x, y, k, folds, per_row=None, **options):
    """Each fold's held-out correlations, by brute force."""

    def of(rows):
        return {name: values[rows] for name, values in (per_row or {}).items()}

    return np.array(
        [
            cancor.fit(x[train], y[train], k, **options, **of(train)).score(
                x[test], y[test], **of(test)
            )
            for train, test in folds
        ]
    )


def extras(n):
    return {"confounds": linked(n, 2, 1, seed=7)[0], "sample_weight": 1 + np.arange(n) % 3}


@pytest.mark.parametrize("shape", [(80, 5, 4), (40, 90, 6), (40, 60, 70), (400, 60, 55)], ids=str)
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("plain", [True, False])
def test_tune_equals_refitting(shape, scale, plain):
    x, y = linked(*shape)
    x = x * np.linspace(0.2, 3, x.shape[1])
    per_row, folds, grid = (
        {} if plain else extras(len(x)),
        folds_of(len(x)),
        ([0.01, 1, np.inf], [0.1, 30]),
    )
    tuning = cancor.tune(x, y, 2, grid=grid, cv=folds, scale=scale, **per_row)
    expected = np.array(
        [
            [refitted(x, y, 2, folds, per_row, reg=(a, b), scale=scale).mean() for b in grid[1]]
            for a in grid[0]
        ]
    )
    assert_allclose(tuning.scores, expected, 0, 1e-8)
    best = np.unravel_index(expected.argmax(), expected.shape)
    assert tuning.reg == (grid[0][best[0]], grid[1][best[1]])
    assert_same(tuning.result, cancor.fit(x, y, 2, reg=tuning.reg, scale=scale, **per_row))


def test_tune_on_ill_conditioned_and_dependent_columns():
    x, y = ill_conditioned(1e7, n=80)
    x, folds = np.c_[x, x[:, 0], np.ones(80)], folds_of(80)
    expected = [refitted(x, y, 1, folds, reg=reg).mean() for reg in (0, 1e-3)]
    assert_allclose(np.diag(cancor.tune(x, y, grid=[0, 1e-3], cv=folds).scores), expected, 0, 1e-6)


def test_degenerate_points_are_never_chosen():
    x, y = linked(30, 50, 4)
    tuning = cancor.tune(x, y, grid=[0, 1])
    assert_array_equal(np.isnan(tuning.scores), [[True, True], [False, False]])
    assert_array_equal(tuning.grid, [0, 1])
    assert tuning.reg[0] == 1
    with pytest.raises(cancor.DegenerateError, match="every point"):
        cancor.tune(x, y, grid=[0])


def test_the_default_grid_follows_the_spectrum():
    x, y = linked(50, 80, 10)
    tuning, enlarged = (cancor.tune(x * units, y, scale=False) for units in (1, 1e4))
    assert_allclose(enlarged.grid[0], 1e8 * tuning.grid[0])
    assert_allclose(enlarged.scores, tuning.scores, 0, 1e-8)
    assert tuning.grid[0][-1] > np.linalg.eigvalsh(np.cov(x.T))[-1]
    assert cancor.fit(x, y, reg="cv", scale=False).reg == tuning.reg


@pytest.mark.parametrize("reg", [0.0, 0.5, "auto", "cv"])
@pytest.mark.parametrize("plain", [True, False])
def test_everything_is_fitted_inside_the_folds(reg, plain):
    x, y = linked(72, 6, 4)
    per_row, folds = {} if plain else extras(72), folds_of(72)
    result = cancor.cross_validate(x, y, 3, reg=reg, cv=folds, **per_row)
    expected = refitted(x, y, 3, folds, per_row, reg=reg)
    assert_allclose(result.fold_correlations, expected, 0, 1e-10)
    assert_allclose(result.correlations, expected.mean(0), 0, 1e-10)


def test_groups_stay_together():
    x, y = (side.repeat(8, 0) for side in np.random.default_rng(0).standard_normal((2, 40, 25)))
    groups = np.arange(320) // 8
    assert cancor.cross_validate(x, y, 1, reg=0.1, rows="independent").correlations[0] > 0.9
    assert cancor.cross_validate(x, y, 1, reg=0.1, groups=groups).correlations[0] < 0.4
    x, y = linked(320, 3, 3)
    one_out = [(np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in range(40)]
    result = cancor.cross_validate(x, y, cv="loo", groups=groups)
    assert_allclose(result.fold_correlations, refitted(x, y, 3, one_out))


def test_leave_one_out_pools_the_scores():
    x, y = linked(40, 3, 3)
    result = cancor.cross_validate(x, y, 1, reg=0.1, cv="loo")
    scores = [
        cancor.fit(np.delete(x, i, 0), np.delete(y, i, 0), 1, reg=0.1).transform(x[i], y[i])
        for i in range(40)
    ]
    u, v = np.array(scores)[..., 0].T
    assert result.pooled
    assert_allclose(result.correlations, u @ v / np.sqrt((u @ u) * (v @ v)))
    assert_allclose(result.correlations, reference.paired_correlations(u, v), atol=0.02)
    assert_allclose(cancor.tune(x, y, grid=[0.1], cv="loo").scores[0], result.correlations)


def people(seed, link, count=30):
    draw, person = np.random.default_rng(seed).standard_normal, np.arange(8 * count) // 8
    trait = draw((count, 1))
    sides = (link * trait + (1 - link) * draw((count, 3)) for _ in "xy")
    return *(side[person] + 0.3 * draw((len(person), 3)) for side in sides), person


@pytest.mark.parametrize("cv", ["loo", 10, "given"])
def test_folds_of_few_groups_see_a_link_between_groups(cv):
    x, y, person = people(0, 1)
    if cv == "given":
        cv = [(np.flatnonzero(person != i), np.flatnonzero(person == i)) for i in range(30)]
    scores = cancor.cross_validate(x, y, 1, cv=cv, groups=person)
    assert scores.pooled
    assert scores.correlations[0] > 0.9
    assert_allclose(cancor.tune(x, y, grid=[0], cv=cv, groups=person).scores, [scores.correlations])


def test_only_few_whole_groups_are_pooled():
    x, y, person = people(0, 1)
    assert not cancor.cross_validate(x, y, 1, cv=6, groups=person).pooled
    assert not cancor.cross_validate(x, y, 1, cv=folds_of(240), groups=person % 3).pooled


def test_unrelated_groups_score_about_zero_when_pooled():
    scores = [
        cancor.cross_validate(x, y, 1, cv="loo", groups=person).correlations
        for x, y, person in (people(seed, 0) for seed in range(400))
    ]
    assert abs(np.mean(scores)) < 0.05


def test_missing_rows_leave_every_fold():
    x, y = linked(61, 3, 3)
    x[60, 0] = np.nan
    for given, clean in ((folds_of(61), folds_of(60)), (5, 5)):
        result = cancor.cross_validate(x, y, cv=given, missing="drop")
        assert_allclose(
            result.correlations, cancor.cross_validate(x[:60], y[:60], cv=clean).correlations
        )


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((60, 8), {}),
        ((30, 4), {"cv": "loo"}),
        ((30, 50), {"cv": "loo", "reg": 1.0}),
        ((40, 50), {"cv": 20, "reg": "auto"}),
        ((40, 10), {"reg": "cv"}),
    ],
    ids=str,
)
def test_noise_scores_about_zero(shape, options):
    noise = np.random.default_rng(1).standard_normal((200, 2, *shape))
    scores = [cancor.cross_validate(x, y, 1, **options).correlations[0] for x, y in noise]
    assert abs(np.mean(scores)) < 0.06


def test_a_fold_without_a_rare_outcome_is_not_a_score_of_zero():
    y = np.arange(100) < 10
    x = linked(100, 3, 1)[0] + 100 * y[:, None]
    result = cancor.cross_validate(x, y, cv=10)
    assert np.isnan(result.fold_correlations).any()
    assert result.correlations[0] > 0.99
    assert cancor.tune(x, y, grid=[0.1], cv=10).scores[0, 0] > 0.99


def test_a_default_grid_beyond_float64_is_refused():
    x, y = linked(40, 3, 2)
    with pytest.raises(ValueError, match="scale=True"):
        cancor.tune(x * 1e170, y, scale=False)


def awkward(kind, n):
    """Rows on which a fold's sums cannot simply be the total less its test rows'."""
    x, y = linked(n, 5, 3)
    per_row = extras(n) if "confound" in kind else {}
    level = np.arange(n) % 3
    match kind:
        case "wild row":
            x[7] *= 1e4
        case "one case":
            x[:, 0] = np.arange(n) == 7
        case "one-hot" | "one-hot, confounds":
            x = np.c_[x, np.eye(3)[level], np.full(n, 0.1)]
        case "dependent but for a row":
            x = np.c_[x, x[:, 0] + (np.arange(n) == 7)]
        case "extreme scales":
            x, y = x * 1e170, y * 1e-170
        case "ill-conditioned" | "ill-conditioned, confounds":
            x, y = ill_conditioned(1e5, n)
        case "heavy row":
            per_row = {"sample_weight": np.where(np.arange(n) == 7, 1e12, 0.5 + level)}
        case "confound of one row":
            per_row["confounds"][:, 0] = np.arange(n) == 7
        case "wild confound":
            per_row["confounds"][7] *= 300
        case "strong, dependent confounds":
            x = x + 1e4 * per_row["confounds"][:, :1]
            per_row["confounds"] = np.c_[per_row["confounds"], np.eye(3)[level]]
    return x, y, per_row


@pytest.mark.parametrize(
    "kind",
    [
        "plain", "confounds", "wild row", "one case", "one-hot", "one-hot, confounds",
        "dependent but for a row", "extreme scales", "ill-conditioned", "heavy row",
        "ill-conditioned, confounds", "confound of one row", "wild confound",
        "strong, dependent confounds",
    ],
)  # fmt: skip
@pytest.mark.parametrize(("n", "count"), [(60, 4), (400, 2), (400, 5), (280, 40), (2000, 40)])
def test_folds_from_subtracted_sums_equal_refits(kind, n, count):
    x, y, per_row = awkward(kind, n)
    folds = folds_of(n, count)
    for reg in (0.0, "auto", 0.3):
        expected = refitted(x, y, 2, folds, per_row, reg=reg)
        result = cancor.cross_validate(x, y, 2, reg=reg, cv=folds, **per_row)
        assert_allclose(result.fold_correlations, expected, 0, 1e-7)
    scores = cancor.tune(x, y, 2, grid=[0.3], cv=folds, **per_row).scores
    assert_allclose(scores[0, 0], expected.mean(), 0, 1e-7)


@pytest.mark.parametrize(
    "folds",
    [
        [(np.arange(end), np.arange(end, end + 20)) for end in (40, 100, 160)],
        [(np.r_[0:150, 3, 3], np.arange(150, 200)), (np.arange(199, 49, -1), np.arange(20))],
        folds_of(200) + folds_of(200, 3),
    ],
    ids=["growing", "repeated and reversed rows", "repeated folds"],
)
def test_folds_that_do_not_partition_the_rows(folds):
    x, y = linked(200, 4, 3)
    result = cancor.cross_validate(x, y, cv=folds, **extras(200))
    assert_allclose(result.fold_correlations, refitted(x, y, 3, folds, extras(200)), 0, 1e-10)


def test_tune_without_a_penalty_equals_a_refit_whatever_the_units():
    x, y = linked(60, 4, 3)
    broken = np.arange(60) % 4 == 0  # The dependence holds in one fold's training rows alone.
    x, y = np.c_[x, 50 * (x[:, 0] + broken * x[:, 1] ** 2)], np.c_[y, 9 * y[:, 0] * (1 + broken)]
    grid, folds = [0.5, 0], folds_of(60)
    expected = [
        [refitted(x, y, 1, folds, reg=(a, b), scale=False).mean() for b in grid] for a in grid
    ]
    assert_allclose(cancor.tune(x, y, grid=grid, cv=folds, scale=False).scores, expected, 0, 1e-8)


@pytest.mark.parametrize("solver", ["eigh", "geneig"])
def test_a_named_solver_takes_every_fold_that_it_would_take_alone(solver):
    x, y = linked(200, 4, 2)
    folds, taken = folds_of(200, 5), 0
    for distance in np.geomspace(1e-5, 1e-3, 30):
        close = np.c_[x[:, :3], x[:, 0] + distance * x[:, 3]]
        try:
            expected = refitted(close, y, 1, folds, solver=solver)
        except ValueError:
            continue
        result = cancor.cross_validate(close, y, 1, cv=folds, solver=solver)
        assert_allclose(result.fold_correlations, expected, 0, 1e-5)
        taken += 1
    assert 0 < taken < 30


def test_of_penalties_that_tie_the_first_is_chosen():
    for seed in range(10):
        tuning = cancor.tune(*linked(100, 6, 1, seed=seed))  # That of one column changes no score.
        assert tuning.reg[1] == tuning.grid[1][0]


@pytest.mark.parametrize("count", [4, 1500])
def test_each_row_has_its_held_out_scores_with_one_sign(count):
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((1500, 1))
    x, y = (shared * [1, -1] + 0.5 * rng.standard_normal((1500, 2)) for _ in "xy")
    x[:, 1] = -x[::-1, 0] + shared[::-1, 0] - shared[:, 0]  # Its loading ties with the first's.
    x[7, 0] = np.nan
    rows = np.delete(np.arange(1500), 7)
    folds = [(np.setdiff1d(rows, test), test) for test in np.array_split(rows, count - 1)]
    u, v = cancor.cross_validate(x, y, 1, cv=folds, missing="drop").scores
    assert np.isnan([u[7], v[7]]).all()
    first = cancor.fit(x[folds[0][0]], y[folds[0][0]], 1)
    for train, test in folds[:: 1 + count // 100]:
        result = cancor.fit(x[train], y[train], 1)
        sign = np.sign(result.x.loadings.T @ first.x.loadings)
        assert_allclose([u[test], v[test]], sign * result.transform(x[test], y[test]), atol=1e-9)
