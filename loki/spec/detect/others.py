"""Rust, Go, Java, .NET, Ruby and PHP projects, CMake projects and Makefiles."""

import re
import shlex

from loki.spec.detect.ci import CI
from loki.spec.detect.folder import Commands, Folder, table

GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
DOTNET_FILES = ("*.sln", "*.slnx", "*.csproj", "*.fsproj")
_CMAKE_BUILD = ".cache/cmake"
"""Nothing in a `.cache` lands, whatever the project ignores."""


def cargo(folder: Folder, ci: CI) -> Commands:
    manifest = folder.toml("Cargo.toml")
    if not manifest:
        return Commands()
    test = "cargo test --workspace" if "workspace" in manifest else "cargo test"
    return _commands(folder, None, test, _as_in_ci(folder, ci, r"cargo clippy", r"cargo fmt(?=.*--check)"))


def go(folder: Folder, ci: CI) -> Commands:
    if not folder.has("go.mod"):
        return Commands()
    lints = _as_in_ci(folder, ci, r"go vet", r"staticcheck", r"golangci-lint run")
    found = _commands(folder, None, "go test ./...", lints)
    for module in re.findall(r"^\s*(?:use\s+)?\./(\w[\w/-]*)", folder.text("go.work"), re.M):
        if folder.child(module).has("go.mod"):  # `./...` does not enter another module
            found.tests.append(folder.child(module).run("go test ./..."))
    return found


def maven(folder: Folder, ci: CI) -> Commands:
    if not folder.has("pom.xml"):
        return Commands()
    return _commands(folder, None, f"{_wrapper(folder, 'mvnw') or 'mvn'} -B test", [])


def gradle(folder: Folder, ci: CI) -> Commands:
    """A daemon that the user has started would run the build outside the fence, so none is used."""
    if not folder.has(*GRADLE_FILES) or folder.has("pom.xml"):
        return Commands()
    return _commands(folder, None, f"{_wrapper(folder, 'gradlew') or 'gradle'} --no-daemon test", [])


def dotnet(folder: Folder, ci: CI) -> Commands:
    solutions = folder.files("*.sln") + folder.files("*.slnx")
    projects = [path for path in folder.files("*.[cf]sproj") if re.search(r"Test|xunit", folder.text(path))]
    if not solutions and not projects:
        return Commands()
    return _commands(folder, None, f"dotnet test {shlex.quote([*solutions, *projects][0].name)}", [])


def ruby(folder: Folder, ci: CI) -> Commands:
    if not folder.has("Gemfile"):
        return Commands()
    if folder.has("spec/**/*_spec.rb"):
        test = "bundle exec rspec"
    elif not folder.has("test/**/*.rb"):
        return Commands()
    elif folder.has("bin/rails"):
        test = "bin/rails test"
    else:
        test = "bundle exec rake test"
    lints = ["bundle exec rubocop"] if folder.has(".rubocop.yml") else []
    return _commands(folder, "bundle install", test, lints)


def php(folder: Folder, ci: CI) -> Commands:
    manifest = folder.json("composer.json")
    if "test" in table(manifest, "scripts"):
        test = "composer test"
    elif "pestphp/pest" in table(manifest, "require-dev"):
        test = "vendor/bin/pest"
    elif manifest and folder.has("phpunit.xml*", "phpunit.dist.xml"):
        test = "vendor/bin/phpunit"
    else:
        return Commands()
    lints = ["vendor/bin/phpstan analyse"] if folder.has("phpstan*.neon*") else []
    return _commands(folder, "composer install --no-interaction", test, lints)


def make(folder: Folder, ci: CI) -> list[str]:
    """A Makefile's tests, or CMake's. A project that has both may run few of its tests in one, so CI decides."""
    text = folder.text("GNUmakefile") or folder.text("makefile") or folder.text("Makefile")
    targets = " ".join(re.findall(r"^(\w[\w .-]*+):(?!:*=)", text, re.M)).split()
    by_make = [f"make {name}" for name in ("test", "check") if name in targets]
    in_ci = " ".join(step.command for step in ci.within(folder) if re.match(r"cmake |ctest\b", step.command))
    by_cmake = _cmake(folder, in_ci)
    prefers_cmake = in_ci and not re.search(r"\b(?:cmake|ctest)\b", text, re.I)
    found = [*by_cmake, *by_make] if prefers_cmake else [*by_make, *by_cmake]
    return [folder.run(command) for command in found[:1]]


def _cmake(folder: Folder, in_ci: str) -> list[str]:
    if not re.search(r"^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest)", folder.text("CMakeLists.txt"), re.I | re.M):
        return []
    options = dict.fromkeys(re.findall(r" -D\w*TEST\w*(?::BOOL)?=(?:ON|TRUE|YES|1)\b", in_ci, re.I))
    steps = (
        f"cmake -S . -B {_CMAKE_BUILD}{''.join(options)}",
        f"cmake --build {_CMAKE_BUILD} --parallel 4",
        f"ctest --test-dir {_CMAKE_BUILD} --output-on-failure --no-tests=error",
    )
    return [" && ".join(steps)]


def _commands(folder: Folder, install: str | None, test: str, lints: list[str]) -> Commands:
    installs = [folder.run(install)] if install else []
    return Commands(installs, [folder.run(test)], [folder.run(lint) for lint in lints])


def _wrapper(folder: Folder, name: str) -> str | None:
    """Repositories made on Windows often lack the script's executable bit."""
    if not folder.has(name):
        return None
    is_executable = (folder.path / name).stat().st_mode & 0o100
    return f"./{name}" if is_executable else f"sh {name}"


def _as_in_ci(folder: Folder, ci: CI, *patterns: str) -> list[str]:
    """CI's first call, in this folder, of each of these tools."""
    found = []
    for pattern in patterns:
        calls = [step.call(pattern) for step in ci.steps if step.folder == folder]
        found += [call for call in calls if call][:1]
    return found
