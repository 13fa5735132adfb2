import sys
from contextlib import closing

import pytest

from tests.sandbox.rig import FENCES, Rig

collect_ignore = [] if sys.platform == "linux" else ["test_choice.py"]


@pytest.fixture(params=FENCES)
def fence(request):
    return request.param


@pytest.fixture
def rig(project, fence):
    with closing(Rig(project, fence)) as made:
        yield made
