from contextlib import suppress

import psutil
import pytest

from tests.support.jobs import supervisors_of


@pytest.fixture(autouse=True)
def no_job_is_left(project):
    """Jobs outlive their server, and so would outlive a test that failed."""
    yield
    for process in supervisors_of(project):
        with suppress(psutil.NoSuchProcess):
            process.kill()
