import os

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would spin against the workers.
os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
