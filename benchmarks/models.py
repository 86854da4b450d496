"""Time the other models beside cca-zoo, on correlated columns, after checking that they agree."""

from measure import duration, seconds, simulate  # isort: skip

import numpy as np
from cca_zoo import linear, nonparametric, sparse

import cancor


def standardised(*shape):
    return [(side - side.mean(0)) / side.std(0, ddof=1) for side in simulate(*shape, kappa=30)]


def sparse_case(n, p, q):
    x, y = standardised(n, p, q)
    return (
        [x, y],
        lambda: cancor.fit(x, y, 1, sparsity=0.3, reg=np.inf),
        sparse.PMDCCA(l1_bound=0.3, random_state=0),
    )


def views_case(n, p, count):
    views = np.hsplit(np.hstack(standardised(n, p * count // 2, p * count // 2)), count)
    return views, lambda: cancor.fit_views(views, 3, reg=1.0), linear.MCCA(3, shrinkage=0.5)


def kernel_case(n, p):
    x, y = standardised(n, p, p)
    return (
        [x, y],
        lambda: cancor.fit(x, y, 3, kernel="rbf", gamma=0.1, reg=0.01, landmarks=n),
        nonparametric.KCCA(3, shrinkage=0.01 / 1.01, kernel="rbf", gamma=0.1),
    )


CASES = {
    "`sparsity=0.3, reg=inf`, 200 x (500 + 100)": (sparse_case, 200, 500, 100),
    "`sparsity=0.3, reg=inf`, 200 x (4000 + 1000)": (sparse_case, 200, 4000, 1000),
    "4 views of 20 columns, 1000 rows, 3 pairs": (views_case, 1000, 20, 4),
    "4 views of 200 columns, 20,000 rows, 3 pairs": (views_case, 20_000, 200, 4),
    "exact RBF kernel, 1000 x (10 + 10), 3 pairs": (kernel_case, 1000, 10),
}


def table():
    lines = ["| case | cancor | cca-zoo | agreement |", "| --- | ---: | ---: | ---: |"]
    for title, (case, *sizes) in CASES.items():
        views, ours, theirs = case(*sizes)
        result = ours()
        view = result.views[0] if isinstance(result, cancor.MultiResult) else result.x
        scores = view.transform(views[0]), theirs.fit(views).transform(views)[0]
        agreement = abs(np.corrcoef(scores[0][:, 0], scores[1][:, 0])[0, 1])
        own = seconds(ours)
        ratio = seconds(lambda model=theirs, data=views: model.fit(data)) / own
        lines.append(f"| {title} | {duration(own)} | {ratio:.1f}x | {agreement:.4f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
