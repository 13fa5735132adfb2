"""The variables and files through which a process could reach the user's remotes, databases and cloud."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from loki.sandbox.rules import Access


def _any_word(*groups: str) -> re.Pattern[str]:
    """Matches a name in which one of these words stands between underscores."""
    words = "|".join(" ".join(groups).split())
    return re.compile(f"(?:^|_)(?:{words})(?:_|$)", re.I)


_FORGES = "GH GITHUB GITLAB GL GLAB BITBUCKET GITEA FORGEJO GIT CI ACTIONS CIRCLE CIRCLECI BUILDKITE JENKINS"
_CLOUDS = "AWS AZURE ARM GOOGLE GCP GCLOUD CLOUDSDK DIGITALOCEAN DO HCLOUD LINODE SCW OCI OS IBMCLOUD ALICLOUD S3"
_CLUSTERS = "KUBE K8S KUBERNETES HELM ARGOCD NOMAD CONSUL VAULT OP DOPPLER SOPS TF TFE TERRAFORM PULUMI ANSIBLE RAY"
_HOSTS = "VERCEL NETLIFY HEROKU FLY RAILWAY RENDER CLOUDFLARE CF FIREBASE SUPABASE EXPO DEPLOY PROD PRODUCTION STAGING"
_PUBLISHING = "PYPI TWINE PUBLISH GEM NUGET OSSRH SONATYPE DOCKER DOCKERHUB REGISTRY"
_PACKAGES = "NPM NODE YARN"
_DATABASES = "DATABASE DB POSTGRES POSTGRESQL PG MYSQL MARIADB MSSQL MONGO MONGODB REDIS DATASOURCE SNOWFLAKE"

_SERVICE = _any_word(_FORGES, _CLOUDS, _CLUSTERS, _HOSTS, _PUBLISHING, _PACKAGES, _DATABASES)
_CREDENTIAL = _any_word("TOKEN SECRET PASSWORD PASSWD PASS PWD PASSPHRASE KEY APIKEY CREDENTIALS PAT")
_DATABASE = _any_word(_DATABASES)
_ADDRESS = _any_word("URL URI DSN HOST HOSTNAME SERVER ADDR ADDRESS ENDPOINT PORT NAME DATABASE DB USER USERNAME")
_GIT_SETTING = re.compile(r"GIT_CONFIG_KEY_\d+")
_SIGN_IN = ("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS", "VSCODE_GIT_*", "NETRC")
_BY_NAME = (
    *_SIGN_IN,
    *("KUBECONFIG", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "DOCKER_AUTH_CONFIG"),
    *("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE*"),
    *("CONNECTIONSTRINGS__*", "*_CONNECTION_STRING", "OP_SESSION_*"),
)
_BY_VALUE = re.compile(
    r"(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?|sqlserver|mssql|clickhouse|libsql)(?:\+\w+)?://|jdbc:"
    r"|gh[pousr]_\w{20}|github_pat_|glpat-|(?:AKIA|ASIA)[A-Z0-9]{16}$"
)
_FOR_PACKAGES = (*_SIGN_IN, "NPM_*", "NODE_AUTH_TOKEN", "YARN_*", "BUNDLE_*")

# These are relative to the home folder. The variables below them name such files elsewhere.
_PACKAGE_FILES = (
    ".ssh .netrc .git-credentials .config/git/credentials .git-credential-cache .config/gh",
    ".cargo/credentials.toml .cargo/credentials",
)
_OTHER_FILES = (
    ".aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/hcloud .config/rclone .config/openstack",
    ".kube .config/helm/registry .config/argocd .vault-token .terraformrc .terraform.d/credentials.tfrc.json",
    ".ray/auth_token .pulumi/credentials.json .config/sops .config/op .gnupg .password-store .local/share/keyrings",
    ".config/glab-cli .config/hub .fly/config.yml .config/netlify .local/share/com.vercel.cli .railway/config.json",
    ".wrangler/config .config/.wrangler/config .config/configstore/firebase-tools.json .supabase/access-token",
    ".pypirc .gem/credentials .pgpass .pg_service.conf .my.cnf .mylogin.cnf",
)
_PACKAGE_FILE_VARIABLES = ("NETRC", "GH_CONFIG_DIR")
_OTHER_FILE_VARIABLES = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "GNUPGHOME", "PGPASSFILE", "RAY_AUTH_TOKEN_PATH"),
)


def withheld(env: Mapping[str, str], let_through: Sequence[str] = ()) -> list[str]:
    """The names of the variables that a process in a worktree does not get."""
    credentials = [name for name, value in env.items() if _is_credential(name, value)]
    return sorted(name for name in credentials if not any(fnmatchcase(name, each) for each in let_through))


def hidden_paths() -> list[Path]:
    """The files and folders that a process in a worktree cannot read. Most of them do not exist."""
    return _paths(_PACKAGE_FILES + _OTHER_FILES, _PACKAGE_FILE_VARIABLES + _OTHER_FILE_VARIABLES)


def package_access(named_by_settings: Sequence[str]) -> Access:
    """What `setup` needs to fetch private packages and git dependencies.

    A forge's token is part of it only if the package manager's settings name it, for the forge's own registry.
    """
    forge_tokens = [name for name in named_by_settings if _any_word(_FORGES).match(name)]
    return Access(variables=[*_FOR_PACKAGES, *forge_tokens], readable=_paths(_PACKAGE_FILES, _PACKAGE_FILE_VARIABLES))


@lru_cache(maxsize=1024)  # every process that is started asks about the same variables
def _is_credential(name: str, value: str) -> bool:
    if _GIT_SETTING.fullmatch(name):  # without it git refuses to run
        return False
    if _SERVICE.search(name) and _CREDENTIAL.search(name):
        return True
    database = _DATABASE.search(name)
    if database and _ADDRESS.search(name[database.end() :]):
        return True
    return any(fnmatchcase(name.upper(), each) for each in _BY_NAME) or bool(_BY_VALUE.match(value))


def _paths(groups: Sequence[str], variables: Sequence[str]) -> list[Path]:
    home = Path.home()
    names = " ".join(groups).split()
    paths = [home / name for name in names]
    if moved := os.environ.get("XDG_CONFIG_HOME"):
        paths += [Path(moved, name.removeprefix(".config/")) for name in names if name.startswith(".config/")]
    for variable in variables:
        paths += [Path(each) for each in os.environ.get(variable, "").split(os.pathsep)]
    # A variable that is set to `/dev/null` or to the home folder names no credential.
    return [path for path in paths if path.is_absolute() and path != Path(os.devnull) and not home.is_relative_to(path)]
