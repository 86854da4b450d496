"""Install the test extra, less the libraries that CANCOR_TEST_WITHOUT lists."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
extras = project["project"]["optional-dependencies"]
without = os.environ.get("CANCOR_TEST_WITHOUT", "").replace("sklearn", "scikit-learn").split(",")


def requirements(extra):
    for requirement in extras[extra]:
        if own := re.fullmatch(r"cancor\[(.*)\]", requirement):
            for other in own[1].split(","):
                yield from requirements(other)
        elif re.match(r"[\w-]+", requirement)[0] not in without:
            yield requirement.replace(",dataframe", "") if "pyarrow" in without else requirement


install = [sys.executable, "-m", "pip", "install", "--prefer-binary"]
subprocess.run([*install, *requirements("test")], check=True)
