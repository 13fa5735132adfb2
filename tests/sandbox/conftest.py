import sys
from contextlib import closing

import pytest

from tests.sandbox.rig import FENCES, Rig

collect_ignore = [] if sys.platform == "linux" else ["test_choice.py"]

ON_OLD_KERNELS = ["bubblewrap-abi1", "landlock-abi2"] if sys.platform == "linux" else []  # Ubuntu 22.04, Debian 12


@pytest.fixture(params=FENCES)
def fence(request):
    return request.param


@pytest.fixture
def landlock_version(monkeypatch):
    """Makes the library ask the kernel only for what an older one offers."""

    def pretend(version):
        monkeypatch.setattr("landlockpy.abi_version", lambda: version)
        monkeypatch.setattr("landlockpy._syscall.abi_version", lambda: version)

    return pretend


@pytest.fixture(params=[*FENCES, *ON_OLD_KERNELS])
def rig(request, project, landlock_version):
    fence, _, version = request.param.partition("-abi")
    if version:
        landlock_version(int(version))
    with closing(Rig(project, fence)) as made:
        yield made
