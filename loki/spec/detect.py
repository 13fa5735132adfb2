"""The install and test commands that a project shows."""

from pathlib import Path


def commands(root: Path) -> tuple[str | None, list[str]]:
    """Its setup command, from its lock file, and its checks."""
    if (root / "Cargo.toml").exists():
        return None, ["cargo test"]
    if (root / "go.mod").exists():
        return None, ["go test ./..."]
    return None, []
