import pytest

from tests.kit.pulls import Forge


@pytest.fixture
def forge(project):
    with Forge(project) as server:
        yield server
