"""With the project installed editable in the user's environment, a check still tests its own worktree."""

import os
import subprocess
import sys

import pytest

HOOK = """\
import importlib.util, sys
MAPPING = {{'pkg': '{root}/src/pkg'}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING and __import__('os').path.exists(MAPPING[name]):
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize(("place", "style"), [("app/.venv", "path"), ("elsewhere", "hook")])
def test_a_broken_change_is_caught(project, place, style):
    """Installers link a project in one of two ways: a folder in a .pth file, or an import hook."""
    project.commit({"pyproject.toml": "", "src/pkg/__init__.py": "OK = True\n", ".gitignore": ".venv\n"})
    venv = project.folder / place
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    site = next(venv.glob("lib/*/site-packages"))
    (site / "runner.py").write_text("import pkg\nassert pkg.OK\n")
    if style == "path":
        (site / "_pkg.pth").write_text(f"{project.root}/src\n")
    else:
        (site / "__editable___pkg_finder.py").write_text(HOOK.format(root=project.root))
        (site / "__editable__.pkg.pth").write_text("import __editable___pkg_finder\n")
    (venv / "bin/run-tests").write_text(f"#!{venv}/bin/python\nimport runner\n")
    (venv / "bin/run-tests").chmod(0o755)
    project.setenv(VIRTUAL_ENV=str(venv), PATH=f"{venv}/bin{os.pathsep}{project.env['PATH']}")
    project.agent("""case $name in
        good) echo "# $PATH $VIRTUAL_ENV" >> src/pkg/__init__.py;;
        deletes) rm -r src/pkg;;
        *) echo 'OK = False' > src/pkg/__init__.py;;
    esac""")
    by_path = f"{venv}/bin/python -c 'import runner'"
    checks = {"breaks": "run-tests", "deletes": "run-tests", "by-path": by_path, "good": f"run-tests && {by_path}"}
    project.run([{"id": id, "check": check} for id, check in checks.items()], attempts=1, checks=[], jobs=1)
    assert project.statuses() == {"breaks": "failed", "deletes": "failed", "by-path": "failed", "good": "completed"}
    assert "AssertionError" in project.client.task("breaks").error
    assert f"{project.root}/" not in project.show("src/pkg/__init__.py")
