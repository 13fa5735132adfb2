"""The hint for a missing extra installs it from where Loki came from."""

import json
import shlex

import pytest

from loki import LokiError
from loki.health import extras

GIT = {"url": "https://example.com/loki.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///my%20code/loki", "dir_info": {}}, "/my code/loki[serve]"),
        ({"url": "file:///dist/loki.whl", "archive_info": {}}, "/dist/loki.whl[serve]"),
        (GIT, "loki-orchestrator[serve] @ git+https://example.com/loki.git@abc123"),
        ({}, "path/to/loki[serve]"),
    ],
)
def test_the_hint_names_the_origin(tmp_path, monkeypatch, origin, requirement):
    record = tmp_path / "loki_orchestrator-1.dist-info"
    record.mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr("sys.path", [str(tmp_path)])
    with pytest.raises(LokiError) as error:
        extras.require("serve", "no_such_module")
    assert shlex.split(error.value.next_step.split("`")[1])[-1] == requirement
