import pytest

import cancor
from cancor._native import AVAILABLE, core
from support import ROOT, run_python


@pytest.mark.parametrize("name", [name for name in AVAILABLE if name != core.instruction_set])
def test_the_numerical_tests_pass_under_the_other_instruction_sets(name):
    code = """
        import sys, pytest, cancor
        assert cancor.show_config()["instruction_set"] == sys.argv[1]
        sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", sys.argv[2]]))
    """
    assert " passed" in run_python(
        code, name, ROOT / "tests/numerical", timeout=1500, CANCOR_ISA=name
    )


def test_the_best_one_is_the_default():
    printed = run_python("import cancor; cancor.show_config()", CANCOR_ISA="")
    assert f"instruction set: {AVAILABLE[-1]}" in printed
    assert f"version: {cancor.__version__}" in printed
    assert "eigen: 5." in printed


def test_an_unknown_one_is_refused():
    with pytest.raises(AssertionError, match="CANCOR_ISA is 'sse9'"):
        run_python("import cancor", CANCOR_ISA="sse9")
