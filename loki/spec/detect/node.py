"""Projects with a package.json."""

import re

from loki.results import definition, steps
from loki.spec.detect.ci import CI, REWRITING_FLAG
from loki.spec.detect.folder import Commands, Folder, table

MANIFESTS = ("package.json",)
_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_TEST_SCRIPTS = ("test", "test:ci", "test:run", "test:unit")
_USUAL_LINTS = ("lint", "typecheck", "type-check", "check-types", "test:types", "format:check")
_LINT_NAME = re.compile(r"lint|type|check|tsc|format|prettier")
_NEVER_ENDS = re.compile(
    r"--watch(?:All)?(?![\w-]|[= ]false)|--ui\b|\b(?:nodemon|vitest (?:watch|dev)|cypress open)\b"
    r"|\b(?:mocha|ava|vitest)\b[^&|;]* -w\b"
    r"|\b(?:ng test|karma start)\b(?!.*(?:--watch[= ]false|--no-watch|--single-run))"
)
_NEEDS_A_BROWSER = re.compile(r"\b(?:playwright test|cypress run)\b")
_WATCHES_OUTSIDE_CI = re.compile(r"\b(?:react-scripts|craco|react-app-rewired) test\b|\bvitest\b(?! (?:--)?run)")
_CALLS_MEMBERS = re.compile(r" (?:--filter|-F|-r|--recursive|--workspaces?|-ws|workspaces?)\b")
_MOST_MEMBERS = 12


def find(folder: Folder, ci: CI) -> Commands:
    if not folder.json("package.json"):
        return Commands()
    workspace = _workspace_of(folder)
    manager = _manager(workspace)
    found = _scripts_to_run(folder, manager, ci)
    members = _members(folder)
    if not found.tests and len(members) <= _MOST_MEMBERS:
        for member in members:
            found.tests += _scripts_to_run(member, manager, ci).tests
    if install := _install(workspace, manager):
        found.installs.append(workspace.run(install))
    return found


def _members(folder: Folder) -> list[Folder]:
    patterns = folder.json("package.json").get("workspaces")
    if listed := re.search(r"^packages:.*(?:\n[ \t#-].*|\n$)*", folder.text("pnpm-workspace.yaml"), re.M):
        patterns = re.findall(r"[-\[,] *['\"]?([!\w.*][\w./*@-]*)", listed[0])
    return folder.members(table(patterns).get("packages", patterns), "package.json")


def _workspace_of(folder: Folder) -> Folder:
    """The folder from which this one's dependencies are installed."""
    return next((above for above in folder.upwards()[1:] if folder in _members(above)), folder)


def _manager(folder: Folder) -> str:
    declared = str(folder.json("package.json").get("packageManager")).partition("@")[0]
    if declared in _LOCKS.values():
        return declared
    return next((manager for lock, manager in _LOCKS.items() if folder.has(lock)), "npm")


def _install(folder: Folder, manager: str) -> str | None:
    if any(folder.has(lock) for lock, owner in _LOCKS.items() if owner == manager):
        if manager == "npm":
            return "npm ci"
        if manager == "yarn" and re.search(r"^__metadata:", folder.text("yarn.lock"), re.M):
            return "yarn install --immutable"
        return f"{manager} install --frozen-lockfile"
    package = folder.json("package.json")
    if not any(package.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies", "workspaces")):
        return None
    return "npm install --no-package-lock" if manager == "npm" else f"{manager} install"


def _scripts_to_run(folder: Folder, manager: str, ci: CI) -> Commands:
    found = Commands()
    covered: set[str] = set()
    for name in _TEST_SCRIPTS:
        reached = _reached(folder, name)
        text = "\n".join(reached.values())
        if text.strip() and "no test specified" not in text and _ends_by_itself(text):
            command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
            if _WATCHES_OUTSIDE_CI.search(text):
                command = f"CI=true {command}"
            found.tests.append(folder.run(command))
            covered.update(reached)
            break
    for name in _lint_names(folder, ci):
        reached = _reached(folder, name)
        text = "\n".join(reached.values())
        if reached and name not in covered and _ends_by_itself(text) and not REWRITING_FLAG.search(text):
            found.lints.append(folder.run(f"{manager} run {name}"))
            covered.update(reached)
    return found


def _ends_by_itself(script: str) -> bool:
    return not (_NEVER_ENDS.search(script) or _NEEDS_A_BROWSER.search(script))


def _lint_names(folder: Folder, ci: CI) -> list[str]:
    """The scripts that CI runs here, if it runs any, and else those with the usual names."""
    calls = [steps.PACKAGE_SCRIPT.search(step.command) for step in ci.steps if step.folder == folder]
    names = [call[2] for call in calls if call and call[2] in _scripts(folder)]
    if not names:
        return list(_USUAL_LINTS)
    return [name for name in names if _LINT_NAME.search(name)]


def _scripts(folder: Folder) -> dict[str, object]:
    return table(folder.json("package.json"), "scripts")


def _reached(folder: Folder, name: str) -> dict[str, str]:
    """The text of this script and of those that it calls, by name."""
    if not isinstance(_scripts(folder).get(name), str):
        return {}
    parts = definition.of(f"npm run {name}", folder.text).parts
    reached = {script: text for (_, script), text in parts.items()}
    calls = " ".join(reached.values())
    if _CALLS_MEMBERS.search(calls):
        for member in _members(folder):
            for script, text in _scripts(member).items():
                if script in calls.split():
                    reached[f"{member.relative} {script}"] = str(text)
    return reached
