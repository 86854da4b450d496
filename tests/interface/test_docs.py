"""The examples, the docstrings and the code in the manual all run."""

import doctest
import re
from operator import attrgetter

import pytest

import cancor
from support import ROOT, library, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FRAMES = """
import pandas, support
X, Y = (pandas.DataFrame(side).add_prefix("c") for side in support.linked(100, 4, 3))
"""


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [*filter(code_of, PAGES)], ids=lambda page: page.name)
def test_the_code_in_a_page_runs(page, tmp_path, monkeypatch):
    for name, sign in (("sklearn", "sklearn"), ("matplotlib", "cancor.plot.")):
        if sign in code_of(page):
            library(name)
    monkeypatch.chdir(tmp_path)
    run_python((FRAMES if page.name == "README.md" else "") + code_of(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower().replace(
                "-", " "
            )


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    kinds = (cancor.Result, cancor.MultiResult, cancor.View)
    members = [name for kind in kinds for name in vars(kind) if name[0] != "_"]
    for name in [*cancor.__all__, *members]:
        assert re.search(rf"`{name}\b", page)


@pytest.mark.parametrize("name", ["fit", "Moments", "sklearn.CanonicalCorrelation"])
def test_docstrings(name):
    if name.startswith("sklearn"):
        library("sklearn")
    owner = attrgetter(name)(cancor)
    test = doctest.DocTestParser().get_doctest(owner.__doc__, {}, owner.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("quickstart", r"Held-out correlations: \[ *0\.6"),
        ("ssvep_filter_bank", r"Decoded (3[4-9]|40) of 40"),
        ("rolling", r"ends on day 30\d\d"),
        ("gridded_field", r"(?s)correlations: \[ *0\.9.*longitude 2[12]\d.*blank: 126 of"),
        ("stimulus_response", r"(?s)lag is [789] .*Decoded (3[4-9]|40) of 40"),
        ("multi_omics", r"(?s)genes: columns \[0 1 2 3 4 5 6 7 8 9\].*\[0\.9.*\[0\.005\]"),
        ("wide_workflow", r"(?s)Held-out correlations: \[ *0\.8.*p-values: +\[0\.001 0\.[1-9]"),
    ],
)
def test_examples(name, expected):
    assert re.search(expected, run_python((ROOT / "examples" / f"{name}.py").read_text("utf-8")))
