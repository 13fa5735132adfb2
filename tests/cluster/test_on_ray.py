"""Runs each `on_ray_*.py` in namespaces of its own, where the network has loopback alone."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.kit import clis
from tests.kit.cluster import NAMESPACES
from tests.kit.namespaces import run_inside, unshare

pytestmark = [
    pytest.mark.slow,
    pytest.mark.ray,
    pytest.mark.skipif(sys.platform != "linux" or not find_spec("ray"), reason="needs unshare and Ray"),
]


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("on_ray_*.py")), ids=lambda file: file.stem)
def test_on_a_real_cluster(file, tmp_path):
    clis.bin_folder("claude")  # no registry can be reached from inside
    reaping_init = ["sh", "-c", '"$@"; exit', "sh"]
    run_inside([*unshare(*NAMESPACES), *reaping_init], str(file), tmp_path / "projects")
