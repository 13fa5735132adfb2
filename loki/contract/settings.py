"""The settings files: the repository's `loki.toml` and the user's `config.toml`."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from loki.contract.base import Input
from loki.contract.status import Provider

USER_ONLY = ("notify", "sandbox", "custom", "agents", "cluster")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def seconds(value: object) -> object:
    """Read `90m` or `1h30m`. A bare number is seconds."""
    if not isinstance(value, str) or re.fullmatch(r"\s*-?[\d.]+\s*", value):
        return value
    text = value.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError("expected seconds or a duration such as 90m or 2h")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _inside(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
        raise ValueError("expected a path inside the checkout")
    return pattern


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("expected a variable's name: letters, digits and underscores")
    if "LOKI_" in name or name in ("HOME", "PWD", "TMPDIR"):
        raise ValueError("Loki sets this variable itself")
    return name


def _commit_template(template: str) -> str:
    fields = set(re.findall(r"\{(\w+)\}", template))
    if "{title}" not in template.partition("\n")[0] or fields - {"title", "type", "task", "session"}:
        raise ValueError("expected {title} in the first line, and no other fields but {type}, {task} and {session}")
    return template


def _cluster(address: str) -> str:
    if address.startswith("ray://"):
        raise ValueError("expected the head's HOST:PORT, not Ray Client; run Loki on a machine of the cluster")
    found = re.fullmatch(r"(?:\w[\w-]{0,62}(?:\.[\w-]{1,63})*\.?|\[[0-9a-f:]+\]):(\d{1,5})", address, re.I | re.A)
    if address != "off" and not (found and 0 < int(found[1]) < 2**16):
        raise ValueError("expected the head's HOST:PORT, such as head.example.com:6379, or `off`")
    return address


def _number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Duration = Annotated[float, Field(gt=0, le=1e8), BeforeValidator(seconds, json_schema_input_type=float | str)]
Command = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
_ONE_OR_MORE = BeforeValidator(_listed, json_schema_input_type=list[str] | str)
Commands = Annotated[list[Command], _ONE_OR_MORE]
Providers = Annotated[list[Provider], BeforeValidator(_listed, json_schema_input_type=list[Provider] | Provider)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
VariableValue = Annotated[
    str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_number_as_text, json_schema_input_type=str | int)
]
ModelName = Annotated[str, Field(max_length=500, pattern=r"^[^\s\x00-\x1f-][^\x00-\x1f]*$")]
Cluster = Annotated[str, AfterValidator(_cluster)]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Jobs = Annotated[int, Field(ge=1, le=256)]
Attempts = Annotated[int, Field(ge=1, le=100)]


class Table(Input):
    """TOML keys stay in snake case."""

    model_config = ConfigDict(alias_generator=None, validate_by_name=False)


class DeploySettings(Table):
    command: Command | None = Field(default=None, description="What `--deploy` runs, outside the fence.")
    rollback: Command | None = Field(default=None, description="Runs when the deployment or its probe fails.")


class CommitSettings(Table):
    template: Annotated[Command, AfterValidator(_commit_template)] | None = Field(
        default=None, description="A commit's subject. `{title}`, `{type}`, `{task}` and `{session}` are filled in."
    )
    hooks: bool = Field(default=True, description="Run the repository's pre-commit and commit-msg hooks on each task.")


class PullRequestSettings(Table):
    branch: Command = Field(
        default="loki/{slug}", description="The name of the pushed branch. `{slug}` and `{session}` are filled in."
    )
    draft: bool = Field(default=False, description="Open pull requests as drafts.")
    interval: Duration = Field(default=30, description="Time between looks at a pull request with `--follow`.")


class MonitorSettings(Table):
    probe: Command | None = Field(default=None, description="Must keep passing after a deployment.")
    interval: Duration = Field(default=10, description="Time between probes.")
    window: Duration = Field(default=60, description="How long to keep probing.")


class SandboxSettings(Table):
    enabled: bool = Field(default=True, description="The fence around agents, setup and checks.")
    fence: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = Field(
        default="auto", description="`bubblewrap`, `landlock` or `seatbelt`; `auto` takes the first that works."
    )
    writable: Commands = Field(default_factory=list, description="Further paths they may write to.")
    readable: Commands = Field(default_factory=list, description="Credentials they may read, such as `~/.aws`.")
    env: Commands = Field(default_factory=list, description="Withheld variables they get, such as `AWS_*`.")


class AgentSettings(Table):
    mcp: Commands = Field(default_factory=list, description="The MCP servers that agents may use, by name.")
    extra_usage: bool = Field(default=False, description="Go on at extra cost past a subscription's limit.")


class ModelSettings(Table):
    planner: ModelName | None = Field(default=None, description="The model that plans and orders, if not `model`.")
    worker: ModelName | None = Field(default=None, description="The model that does tasks, if not `model`.")
    reviewer: ModelName | None = Field(default=None, description="The model that reviews, on the reviewer's provider.")
    escalate: ModelName | None = Field(default=None, description="The model for a failing task's last attempt.")


class EffortSettings(Table):
    planner: Effort | None = Field(
        default=None, description="How hard the model thinks: `low`, `medium`, `high`, `xhigh` or `max`."
    )
    worker: Effort | None = Field(default=None, description="The same, for tasks.")
    reviewer: Effort | None = Field(default=None, description="The same, for the review.")
    escalate: Effort | None = Field(default=None, description="The same, for a failing task's last attempt.")


class CustomSettings(Table):
    command: Command | list[str] | None = Field(
        default=None, description="The `custom` provider: a shell command or a list of arguments."
    )
    protocol: Literal["plain", "acp"] = Field(
        default="plain",
        description="`plain` takes a prompt on stdin; `acp` speaks the Agent Client Protocol.",
    )


class Settings(Table):
    """Loki's settings. Only the user's own file can set `notify`, `cluster`, `sandbox`, `agents` and `custom`."""

    provider: Provider | None = Field(default=None, description="The first ready one, if left out.")
    fallback: Providers = Field(default_factory=list, description="Where work goes during a rate limit.")
    reviewer: Provider | None = Field(default=None, description="The provider that reviews, if not the workers'.")
    model: Command | None = Field(default=None, description="The main provider's model.")
    jobs: Jobs = Field(default=4, description="Agents at once.")
    attempts: Attempts = Field(default=3, description="Tries before a task fails.")
    budget: float | None = Field(default=None, gt=0, description="US dollars for the whole session.")
    max_tokens: int | None = Field(default=None, gt=0, description="Tokens for the whole session.")
    timeout: Duration | None = Field(default=None, description="Time for one `start`, `resume` or `prompt`.")
    idle_timeout: Duration = Field(default=600, description="How long an agent may stay silent.")
    task_timeout: Duration = Field(default=3600, description="How long one turn of an agent may take.")
    checks: Commands | None = Field(default=None, description="Commands that gate every landing.")
    check_timeout: Duration = Field(default=1200, description="How long a check, setup or deployment may take.")
    check_jobs: Jobs | None = Field(default=None, description="Checks at once; what fits, if left out.")
    setup: Command | None = Field(default=None, description="Installs dependencies in a worktree.")
    teardown: Command | None = Field(default=None, description="Undoes what `setup` made outside a worktree.")
    env: dict[VariableName, VariableValue] = Field(
        default_factory=dict, description="Variables for agents, setup and checks. `$LOKI_SLOT` is filled in."
    )
    copy_files: Annotated[list[Annotated[Command, AfterValidator(_inside)]], _ONE_OR_MORE] = Field(
        default_factory=list, alias="copy", description="Ignored files that worktrees need, such as `.env`."
    )
    review: bool = Field(default=True, description="Have the result reviewed against the spec.")
    notify: Command | None = Field(default=None, description="Gets an event as JSON on stdin when you are needed.")
    cluster: Cluster | None = Field(default=None, description="The `HOST:PORT` of the Ray cluster that does the work.")
    cluster_lease: Duration = Field(default=60, description="How long a node and Loki wait for a sign of each other.")
    commit: CommitSettings = Field(default_factory=CommitSettings)
    pr: PullRequestSettings = Field(default_factory=PullRequestSettings)
    models: ModelSettings = Field(default_factory=ModelSettings)
    effort: EffortSettings = Field(default_factory=EffortSettings)
    deploy: DeploySettings = Field(default_factory=DeploySettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    agents: AgentSettings = Field(default_factory=AgentSettings)
    custom: CustomSettings = Field(default_factory=CustomSettings)

    @property
    def cluster_address(self) -> str | None:
        return None if self.cluster == "off" else self.cluster
