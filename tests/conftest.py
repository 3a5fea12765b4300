import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Small jobs would run as plain Python. The tests are of machine code, unless they say otherwise.
os.environ.setdefault("HEDGEROW_COMPILE", "always")
# Compiling makes millions of objects that stay alive, so frequent collections find nothing.
gc.set_threshold(200_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data that sits beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "arena").is_dir():
        pytest.skip("needs the third-party data in ../shared, which is not part of the project")
    return folder
