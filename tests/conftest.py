import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_scikit_learn():
    """Its estimators draw from NumPy's global state where a test gives them no seed."""
    np.random.seed(0)  # noqa: NPY002
