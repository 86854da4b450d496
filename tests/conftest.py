import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
