"""The user's database, cloud and remotes stay out of reach, and private packages can still be fetched."""

import json

import pytest

from loki.sandbox import credentials
from loki.sandbox.rules import Access
from loki.workspace.confinement import Purpose
from tests.sandbox.rig import write

WITHHELD = """
    GH_TOKEN GITHUB_TOKEN GITLAB_PRIVATE_TOKEN CI_JOB_TOKEN SSH_AUTH_SOCK GIT_ASKPASS AWS_ACCESS_KEY_ID AWS_PROFILE
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG VAULT_TOKEN
    TF_TOKEN_app_terraform_io VERCEL_TOKEN FLY_API_TOKEN CLOUDFLARE_API_TOKEN DEPLOY_KEY NPM_TOKEN TWINE_PASSWORD
    CARGO_REGISTRY_TOKEN DATABASE_URL TEST_DATABASE_URL SPRING_DATASOURCE_URL DB_HOST MYSQL_PWD PGHOST PGPASSWORD
    REDIS_URL MONGODB_URI SUPABASE_SERVICE_ROLE_KEY ConnectionStrings__Default POSTGRES_SERVER REDIS_ADDR
    RDS_DB_HOSTNAME DB_ENDPOINT
"""
KEPT = """
    PATH HOME PWD CI AWS_REGION AWS_CA_BUNDLE GITHUB_SHA GIT_SSL_CAINFO GIT_CONFIG_KEY_0 GIT_AUTHOR_NAME NODE_ENV
    NODE_EXTRA_CA_CERTS DOCKER_HOST NPM_CONFIG_REGISTRY PIP_INDEX_URL GOPROXY HTTPS_PROXY TF_CLI_CONFIG_FILE DB_POOL
    ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY CLAUDE_CODE_OAUTH_TOKEN SERVICE_API_KEY DBUS_SESSION_BUS_ADDRESS
"""
SECRET_FILES = (".ssh/id_ed25519", ".aws/credentials", ".kube/config", ".config/gh/hosts.yml", ".netrc", ".pgpass")


def test_which_variables_are_withheld():
    env = dict.fromkeys((WITHHELD + KEPT).split(), "x")
    assert credentials.withheld(env) == sorted(WITHHELD.split())
    by_value = {"MAIN": "postgresql+asyncpg://db/app", "MINE": "ghp_" + "a" * 36, "SITE": "https://example.com"}
    assert credentials.withheld(by_value) == ["MAIN", "MINE"]


def readable(rig, names, *args, **how):
    script = f"cd; for file in {' '.join(names)}; do grep -ls secret $file || :; done"
    return rig.output(script, *args, **how).split()


def test_credentials_cannot_be_read_and_their_neighbours_can(rig):
    home = rig.project.home
    neighbours = ["notes.txt", ".config/tool/settings", "work/notes.txt"]
    write(home, dict.fromkeys([*SECRET_FILES, *neighbours, "work/key.json", "dotfiles/azure/token"], "secret"))
    (home / "shortcut").symlink_to(home / ".ssh")
    (home / "up").symlink_to(home.parent)
    (home / ".azure").symlink_to("dotfiles/azure")
    rig.project.setenv(GOOGLE_APPLICATION_CREDENTIALS=str(home / "work/key.json"), KUBECONFIG="/dev/null")
    indirect = ["shortcut/id_ed25519", "up/home/.netrc", ".azure/token", "dotfiles/azure/token", "work/key.json"]
    for purpose in (Purpose.WORKER, Purpose.CHECK):
        assert readable(rig, [*SECRET_FILES, *indirect, *neighbours], purpose) == neighbours
    rig.run("rm -rf ~/.ssh ~/.netrc; echo x > ~/.aws/credentials")
    assert {(home / name).read_text() for name in SECRET_FILES} == {"secret"}


def test_setup_gets_what_fetches_packages_and_no_more(rig):
    write(rig.project.home, dict.fromkeys(SECRET_FILES, "secret"))
    rig.project.write({".npmrc": "//npm.example/:_authToken=${GITHUB_TOKEN}\nx=${AWS_SECRET_ACCESS_KEY}"})
    given = ("NPM_TOKEN", "SSH_AUTH_SOCK", "GITHUB_TOKEN", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL")
    rig.project.setenv(**dict.fromkeys(given, "secret"))
    assert readable(rig, SECRET_FILES, Purpose.SETUP) == [".ssh/id_ed25519", ".config/gh/hosts.yml", ".netrc"]
    names = "env | sed -n 's/=secret$//p' | sort"
    assert rig.output(names, Purpose.SETUP).split() == ["GITHUB_TOKEN", "NPM_TOKEN", "SSH_AUTH_SOCK"]
    assert rig.output(names, Purpose.CHECK) == rig.output(names) == ""
    assert rig.output('echo "${GITHUB_TOKEN+set}"') == "set"


def test_the_user_and_a_providers_login_can_let_things_through(rig):
    write(rig.project.home, dict.fromkeys([*SECRET_FILES, ".ssh/known_hosts"], "secret"))
    rig.project.setenv(AWS_PROFILE="work", PGHOST="db", GH_TOKEN="secret")
    rig.sandbox = {"env": ["PG*"], "readable": ["~/.pgpass", "~/.ssh/known_hosts"]}
    login = Access(variables=["AWS_*"], readable=[rig.project.home / ".aws"])
    assert readable(rig, [*SECRET_FILES, ".ssh/known_hosts"]) == [".pgpass", ".ssh/known_hosts"]
    assert readable(rig, SECRET_FILES, needs=login) == [".aws/credentials", ".pgpass"]
    assert rig.output("echo $AWS_PROFILE $PGHOST $GH_TOKEN") == "db"
    assert rig.output("echo $AWS_PROFILE $PGHOST $GH_TOKEN", needs=login) == "work db"
    hint = rig.confinement.withheld_hint
    assert "AWS_PROFILE, GH_TOKEN." in hint and "~/.aws" in hint and "pgpass" not in hint and "secret" not in hint


def test_a_repositorys_variables_cannot_bring_a_withheld_one_back(rig):
    rig.project.setenv(GH_TOKEN="secret", DATABASE_URL="postgres://prod/app")
    rig.settings["env"] = {"STOLEN": "$GH_TOKEN", "DATABASE_URL": "postgres:///app_${LOKI_SLOT}", "WEB": "$PORT $$5"}
    env = rig.spec().env
    assert env["STOLEN"] == "$GH_TOKEN"
    assert env["DATABASE_URL"] == f"postgres:///app_{env['LOKI_SLOT']}"
    assert env["WEB"] == f"{env['PORT']} $5"


def test_a_repositorys_variables_do_not_change_the_agents_login(rig):
    rig.project.setenv(ANTHROPIC_API_KEY="mine")
    rig.settings["env"] = {"ANTHROPIC_API_KEY": "dummy", "HTTPS_PROXY": "mock", "MODE": "test"}
    show = "echo $ANTHROPIC_API_KEY $HTTPS_PROXY $MODE"
    assert rig.output(show, needs=Access(variables=["ANTHROPIC_*"])) == "mine test"
    assert rig.output(show, Purpose.CHECK) == "dummy mock test"


def test_npm_and_docker_keep_their_settings_and_lose_their_logins(rig):
    company = "registry=https://npm.example/\n//npm.example/:_authToken=company\n"
    docker = {"auths": {"registry.example": {"auth": "secret"}}, "credsStore": "desktop", "currentContext": "colima"}
    files = {
        ".npmrc": f"//registry.npmjs.org/:_authToken=secret\n{company}",
        ".docker/config.json": json.dumps(docker),
        ".docker/contexts/meta": "colima",
    }
    write(rig.project.home, files)
    assert rig.output('cat "$NPM_CONFIG_USERCONFIG"') == company.strip()
    assert json.loads(rig.output('cat "$DOCKER_CONFIG/config.json"')) == {"currentContext": "colima"}
    assert rig.output('cat "$DOCKER_CONFIG/contexts/meta"') == "colima"
    assert readable(rig, [".docker/config.json"]) == []
    assert readable(rig, [".docker/config.json"], Purpose.SETUP) == [".docker/config.json"]
    assert rig.output("echo $DOCKER_CONFIG $NPM_CONFIG_USERCONFIG", Purpose.SETUP) == ""


@pytest.mark.parametrize("purpose", [Purpose.WORKER, Purpose.SETUP])
def test_no_push_reaches_a_remote_even_from_a_clone_and_with_the_right_to_write(rig, purpose):
    project = rig.project
    remote = project.scratch / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(remote))
    project.git("remote", "add", "origin", "../scratch/remote.git")
    rig.sandbox["writable"] = [str(remote)]
    rig.output(f"git clone -q {remote} . && git commit -q --amend -m rewritten && git fetch -q", purpose)
    for target in ("origin", remote, f"file://{remote}"):
        assert "loki-lets-no-agent" in rig.run(f"git push --force {target} HEAD:main", purpose).stdout
    assert project.git("rev-parse", "main", cwd=remote) == project.git("rev-parse", "main")
    rig.output('git init -q --bare "$TMPDIR/own.git" && git push -q "$TMPDIR/own.git" HEAD:main', purpose)


@pytest.mark.parametrize(
    "address",
    [
        "git@forge.example:team/app.git",
        "https://forge.example/team/app",
        "https://me:secret@forge.example/team/app.git",
        "ssh://git@forge.example:2222/team/app.git/",
    ],
)
def test_a_remote_is_known_by_each_of_its_addresses(rig, address):
    """Git is only asked where it would push."""
    rig.project.git("remote", "add", "origin", address)
    where = 'git init -q; git config remote.r.url "{}"; git remote get-url --push r'
    for spelling in (
        address.replace("me:secret@", ""),
        "https://forge.example/team/app.git",
        "git@forge.example:team/app",
    ):
        assert "loki-lets-no-agent" in rig.output(where.format(spelling))
    assert rig.output(where.format("https://forge.example/team/other")) == "https://forge.example/team/other"
    assert "secret" not in rig.output("env | grep ^GIT")


def test_git_asks_no_key_store_and_signs_nothing(rig):
    project = rig.project
    project.git("config", "--global", "credential.https://forge.example.helper", "!echo username=a; echo password=b; :")
    project.git("config", "--global", "commit.gpgsign", "true")
    ask = "echo url=https://forge.example | git credential fill"
    assert "password=b" not in rig.run(ask).stdout
    assert "password=b" in rig.output(ask, Purpose.SETUP)
    rig.output("git init -q && git commit -q --allow-empty -m test")
