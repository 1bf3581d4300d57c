from itertools import count

import pytest

from tests.support.incident_builder import run_investigation


@pytest.fixture
def investigate(tmp_path):
    numbers = count()
    return lambda builder, **options: run_investigation(
        builder.write(tmp_path / f"case{next(numbers)}", **options), tmp_path / "data"
    )
