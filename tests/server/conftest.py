import pytest

from tests.server.rig import Server


@pytest.fixture
def server(project):
    project.configure("review = false\nattempts = 1")
    with Server(project) as server:
        yield server
