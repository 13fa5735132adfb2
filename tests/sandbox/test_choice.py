"""On Linux the fence is bubblewrap where that works, and otherwise Landlock."""

from contextlib import closing

import pytest

from loki import LokiError
from loki.sandbox import fence
from tests.sandbox.rig import Rig

REFUSAL = "bwrap: setting up uid map: Permission denied"  # what AppArmor causes on Ubuntu 24.04


@pytest.fixture
def broken_bubblewrap(project):
    (project.bin / "bwrap").write_text(f"#!/bin/sh\necho '{REFUSAL}' >&2; exit 1\n")
    (project.bin / "bwrap").chmod(0o755)


def test_bubblewrap_comes_first_and_needs_no_landlock(project, landlock_version):
    landlock_version(1)
    assert fence.choose().name == "bubblewrap"


def test_where_bubblewrap_does_not_work_landlock_is_used_and_the_reason_is_given(project, broken_bubblewrap):
    description = fence.describe(fence.choose())
    assert "The fence is Landlock" in description and "/tmp cannot be written" in description
    assert REFUSAL in description


def test_the_landlock_of_debian_12_is_enough(project, landlock_version):
    landlock_version(2)
    with closing(Rig(project, "landlock")) as rig:
        file = project.root / "main.py"
        rig.output(f"mkdir a b; touch a/f; ln a/f b/f; ! rm {file}; ! truncate -s 0 {file}; ! (: > {file})")
        assert file.read_text()
        assert "truncate(2)" in fence.describe(rig.confinement.fence)


def test_with_neither_the_error_gives_both_reasons_and_the_way_round(project, broken_bubblewrap, landlock_version):
    landlock_version(1)
    with pytest.raises(LokiError, match=r"uid map.*no Landlock.*Install the `bubblewrap` package.*--no-sandbox"):
        fence.choose()


def test_a_fence_that_is_asked_for_is_never_swapped_for_another(project, broken_bubblewrap):
    with pytest.raises(LokiError, match=r"uid map.*\[sandbox\] fence"):
        fence.choose("bubblewrap")
