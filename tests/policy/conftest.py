import pytest

from tests.support.probe import Lab


@pytest.fixture
def lab(project):
    with Lab(project) as lab:
        yield lab
