import pytest

from ruleout.redaction import columns


@pytest.fixture(autouse=True, scope="module")
def force_polars_engine():
    """Redact even a short column with polars, so that a test of both functions covers both regex engines."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "MAX_PYTHON_BYTES", 0)
        yield
