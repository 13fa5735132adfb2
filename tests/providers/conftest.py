import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The HOME of the CLI, and of the adapter that works out its state paths."""
    home = tmp_path / "agent-home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    return home
