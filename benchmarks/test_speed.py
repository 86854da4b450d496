"""The headline cases under pytest-benchmark: pytest benchmarks [-k "4,000"]."""

import pytest

from cases import CASES, PACKAGES, TUNED, check


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param, CASES[request.param]()


@pytest.mark.parametrize("name", ["cancor", *TUNED, *PACKAGES])
def test_speed(benchmark, case, name):
    title, contestants = case
    if name not in contestants:
        pytest.skip("it is not in this case")
    check(contestants, name)
    share = contestants[name].share
    benchmark.group = title
    if share < 1:
        benchmark.name += f" ({share:.1%} of the batch)"
    benchmark(contestants[name].call)
