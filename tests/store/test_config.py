import pytest

from loki import LokiError
from loki.store import config


def load(project, **flags):
    return config.load(project.root, config.from_environment(), flags)


def test_a_flag_beats_a_variable_beats_the_repository_beats_the_user(empty):
    empty.configure("jobs = 1\nattempts = 1\nmodel = 'user'\nbudget = 1\nmonitor.interval = 1")
    empty.write({"loki.toml": "jobs = 2\nattempts = 2\nmodel = 'repository'\nmonitor.window = '1h30m'"})
    empty.setenv(LOKI_JOBS="3", LOKI_ATTEMPTS="3")
    settings = load(empty, jobs=4)
    assert (settings.jobs, settings.attempts, settings.model, settings.budget) == (4, 3, "repository", 1)
    assert (settings.monitor.interval, settings.monitor.window) == (1, 5400)


@pytest.mark.parametrize(
    ("name", "text", "key", "value"),
    [
        ("LOKI_CHECKS", "make a, b", "checks", ["make a, b"]),
        ("LOKI_CHECKS", '["a", "b"]', "checks", ["a", "b"]),
        ("LOKI_CHECKS", "[ -e file ]", "checks", ["[ -e file ]"]),
        ("LOKI_FALLBACK", "codex, gemini", "fallback", ["codex", "gemini"]),
        ("LOKI_COPY", ".env", "copy_files", [".env"]),
        ("LOKI_REVIEW", "no", "review", False),
        ("LOKI_IDLE_TIMEOUT", "90m", "idle_timeout", 5400),
    ],
)
def test_variables(empty, name, text, key, value):
    empty.setenv(**{name: text})
    assert getattr(load(empty), key) == value


def test_a_file_as_windows_saves_it(empty):
    (empty.root / "loki.toml").write_bytes(b'\xef\xbb\xbfjobs = 2\r\nchecks = "make"\r\n')
    assert (load(empty).jobs, load(empty).checks) == (2, ["make"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job = 2", "unknown key `job` (did you mean `jobs`?)"),
        ("maxTokens = 2", "did you mean `max_tokens`?"),
        ("copy_files = []", "did you mean `copy`?"),
        ("[deploy]\ncomand = 'x'", "unknown key `deploy.comand` (did you mean `command`?)"),
        ("jobs = 0", "`jobs`: input should be greater than or equal to 1, got 0"),
        ("budget = nan", "`budget`"),
        ("timeout = 'soon'", "a duration such as 90m"),
        ("checks = [' ']", "not blank"),
        ("provider = 'gpt'", "'claude', 'codex', 'gemini' or 'custom'"),
        ("\njobs = ", "line 2"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(empty, text, message):
    empty.write({"loki.toml": text + "\n"})
    with pytest.raises(LokiError) as error:
        load(empty)
    assert error.value.exit_code == 2 and "loki.toml" in error.value.cause and message in error.value.cause


def test_a_bad_variable_is_named(empty):
    empty.setenv(LOKI_MONITOR_WINDOW="-1")
    with pytest.raises(LokiError, match="LOKI_MONITOR_WINDOW"):
        load(empty)


def test_a_mistyped_variable_is_pointed_out(empty):
    empty.setenv(LOKI_JOB="3", LOKI_URL="http://logs", LOKI_ATTEMPT="1")
    assert config.near_misses() == ["LOKI_JOB is no setting. Did you mean LOKI_JOBS?"]
