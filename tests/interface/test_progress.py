import io
import sys

import pytest

import cancor
from cancor._inference import analysis
from support import linked

X, Y = linked(400, 10, 10)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("call", "total"),
    [
        (cancor.tune, 5),
        (cancor.cross_validate, 5),
        (cancor.permutation_test, 999),
        (cancor.bootstrap, 1000),
    ],
)
def test_a_bar_on_request_and_none_for_quick_work(call, total, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(analysis, "_BAR_DELAY", 1e9)
    call(X, Y)
    assert sys.stderr.getvalue() == ""
    call(X, Y, progress=True)
    assert f"{total}/{total}" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("stream", "progress", "shown"),
    [(Terminal, None, True), (Terminal, False, False), (io.StringIO, None, False)],
)
def test_long_work_shows_a_bar_in_a_terminal(stream, progress, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(analysis, "_BAR_DELAY", 0)
    cancor.permutation_test(X, Y, n_resamples=250_000, threads=1, progress=progress)
    assert ("permutation_test" in sys.stderr.getvalue()) == shown
