"""The manual's example of a database for each worktree, with a real PostgreSQL."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.pages import ROOT

pytestmark = pytest.mark.slow

# This is read on import, before a fixture gives the test another PATH. Debian keeps the server's programs off it.
INITDB = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
MIGRATE = '#!/bin/sh\nfor file in migrations/*.sql; do psql -q -v ON_ERROR_STOP=1 -f "$file" || exit; done\n'
TEST = """#!/bin/sh
tables=$(psql "$DATABASE_URL" -Atc "select count(*) from pg_tables where schemaname = 'public'")
test "$tables" -eq "$(ls migrations | wc -l)"
"""
# Each task's migration makes the same scratch table, so in a shared database the second would fail.
AGENT = """
    echo "create table $name (id int);" > migrations/2_$name.sql
    psql -q -v ON_ERROR_STOP=1 "$DATABASE_URL" -c 'drop table if exists precious; create table scratch ()' || exit
    psql -Atc 'select current_database()' > "$SCRATCH/$name"
    await orders; await invoices
"""


@pytest.fixture
def postgres(project):
    """A server of the test's own. Yields its port."""
    programs = Path(INITDB or pytest.skip("needs PostgreSQL")).resolve().parent
    for name in ("psql", "createdb", "dropdb"):
        (project.bin / name).symlink_to(programs / name)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            subprocess.run([programs / program, "-D", "data", *args], cwd=folder, user=user, check=True)

        run("initdb", "--no-sync", "--auth=trust", "--username=dev")
        run("pg_ctl", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F", "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def test_two_tasks_each_add_a_migration(project, fence, postgres):
    mine = f"postgres://dev@127.0.0.1:{postgres}/postgres"

    def query(sql):
        return subprocess.run(["psql", mine, "-Atc", sql], check=True, capture_output=True, text=True).stdout.split()

    query("create table precious as select 42")
    manual = (ROOT / "docs/environment.md").read_text()
    example = next(block for block in re.findall(r"```toml\n(.*?)```", manual, re.S) if "teardown" in block)
    project.write({"migrate.sh": MIGRATE, "test.sh": TEST})
    for name in ("migrate.sh", "test.sh"):
        (project.root / name).chmod(0o755)
    project.git("add", ".")
    project.commit({"loki.toml": example.replace("5432", str(postgres)), "migrations/1.sql": "create table users ();"})
    project.setenv(LOKI_SANDBOX_FENCE=fence, DATABASE_URL=mine)
    project.agent(AGENT)

    status = project.run(["orders", "invoices"], attempts=1)

    assert (status.session.exit_code, status.warnings) == (0, []), status.session.reason
    assert {"migrations/2_orders.sql", "migrations/2_invoices.sql"} < set(project.files())
    used = {(project.scratch / name).read_text() for name in ("orders", "invoices")}
    assert len(used) == 2 and all(name.startswith("app_") for name in used)
    assert query("select * from precious") == ["42"]
    assert query("select datname from pg_database where not datistemplate") == ["postgres"]
