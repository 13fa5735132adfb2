import pytest

from tests.kit.cluster import Cluster
from tests.kit.namespaces import IS_INSIDE


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """A cluster with nothing started yet."""
    assert IS_INSIDE, "only test_on_ray.py may run this"
    projects = tmp_path_factory.getbasetemp()
    machines = Cluster(projects.with_name("cluster"), projects)
    yield machines
    machines.shut_down()
