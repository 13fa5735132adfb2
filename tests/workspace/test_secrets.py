"""Which values in copied files are secrets, and what the scanner finds."""

import random
import string

import pytest

from loki.repository import scanner
from loki.repository.git import Git
from loki.workspace import copied

_DICE = random.Random(7)
RANDOM = "".join(_DICE.choices(string.ascii_letters + string.digits, k=40))
STRIPE = "sk_live_" + "".join(_DICE.choices(string.ascii_letters + string.digits, k=24))
OLDER = "sk_live_" + "".join(_DICE.choices(string.ascii_letters + string.digits, k=24))
PEM = "-----BEGIN PRIVATE KEY-----{0}" + RANDOM + "{0}-----END PRIVATE KEY-----"


def secrets_in(folder, text):
    (folder / "private").write_bytes(text.encode())
    return copied.secrets_in(folder, ["private"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("\ufeffDB_PASSWORD=hunter2-two\r\n", "hunter2-two"),
        ("export API_KEY='two words #1'  # old\n", "two words #1"),
        ("# JWT_SECRET=not-in-use-now\n", "not-in-use-now"),
        (f"WHATEVER={RANDOM}\n", RANDOM),
        ("DATABASE_URL=postgres://app:s3cret-pw@db/app\n", "s3cret-pw"),
        ('{"db":{"host":"localhost","password":"hunter2-two"}}', "hunter2-two"),
        ("db:\n  password: hunter2-two\n", "hunter2-two"),
        ("//registry.example.com/:_authToken=npm-token-value\n", "npm-token-value"),
        ("'password' => 'hunter2-two',\n", "hunter2-two"),
        (PEM.format("\n"), RANDOM),
        ('{"data": "' + PEM.format("\\n") + '"}', RANDOM),
        (f"{RANDOM}\n", RANDOM),
    ],
)
def test_a_secret_is_found_in_any_format(tmp_path, text, value):
    assert list(secrets_in(tmp_path, text)) == [value]


def test_ordinary_settings_are_no_secrets(tmp_path):
    text = """
        PORT=3000
        NODE_ENV=development
        SECRET_KEY=development
        POSTGRES_PASSWORD=postgres
        DATABASE_URL=postgres://postgres:postgres@localhost:5432/myapp_development
        NEXTAUTH_URL=http://localhost:3000
        AUTH_PROVIDER=google-oauth2
        TOKEN_LIFETIME=86400000
        SSL_KEY=./certs/localhost.pem
        IMAGE=docker.io/library/postgres15alpine
        API_KEY=
    """
    assert secrets_in(tmp_path, text) == {}


def test_data_and_dependencies_in_a_copied_folder_are_passed_over(tmp_path):
    (tmp_path / "config/node_modules").mkdir(parents=True)
    (tmp_path / "config/node_modules/lock").write_text(f"hash={RANDOM}")
    (tmp_path / "config/ids.csv").write_text("".join(f"{RANDOM}{number}\n" for number in range(500)))
    (tmp_path / "config/master.key").write_text(STRIPE)
    assert copied.secrets_in(tmp_path, ["config/"]) == {STRIPE: "master.key"}


def test_the_scanner_finds_what_any_commit_adds_and_the_base_lacks(project):
    project.commit({"old.py": f'key = "{OLDER}"\n'})
    base = project.git("rev-parse", "HEAD")
    project.commit({"pay.py": f'import stripe\nstripe.api_key = "{STRIPE}"\n', "old.py": f'moved = "{OLDER}"\n'})
    added = project.git("rev-parse", "HEAD")
    project.commit({"pay.py": f'\n\nstripe.api_key = "{STRIPE}"\n'})
    project.commit({"pay.py": "import stripe\n"})
    git = Git(project.root)
    [leak] = scanner.scan(git, base, "HEAD", project.folder / "cache")
    assert (leak.path, leak.line, leak.commit, leak.remains) == ("pay.py", 2, added, False)
    assert "stripe" in leak.kind.lower()
    assert STRIPE not in repr(leak)
    assert scanner.scan(git, "HEAD", "HEAD", project.folder / "cache") == []


def test_of_a_merge_the_scanner_reads_only_what_neither_side_had(project):
    base = project.git("rev-parse", "HEAD")
    project.git("switch", "-qc", "theirs")
    project.commit({"theirs.py": f'key = "{OLDER}"\n'})
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--no-ff", "--no-commit", "theirs")
    project.commit({"resolved.py": f'key = "{STRIPE}"\n'})
    [leak] = scanner.scan(Git(project.root), base, "HEAD", project.folder / "cache")
    assert (leak.path, leak.remains) == ("resolved.py", True)
