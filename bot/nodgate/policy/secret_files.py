"""Whether a call names a secret file, going by names alone and whatever the presets."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from nodgate.core.once import Once
from nodgate.disk import MAX_PATH
from nodgate.policy import presets
from nodgate.policy.call import COMMAND, Call, may_hold_a_path, patched_files, strings
from nodgate.policy.entries import PolicySettings
from nodgate.policy.files import Files, Target
from nodgate.policy.paths import Paths


def may_be_named(arguments: Mapping[str, Any]) -> bool:
    return any(may_hold_a_path(name[:64]) for name in arguments)


class SecretFiles:
    def __init__(self, settings: PolicySettings, base: Path, workspaces: list[str]) -> None:
        self._settings, self._base, self._workspaces = settings, base, workspaces
        # The caller may be on Windows.
        self._has_secret_name = lru_cache(1024)(lambda path: self._paths.hold(path.replace("\\", "/")))

    def _of_rule(self, name: str) -> Paths:
        patterns = presets.coding_rule(name, self._settings.not_secret)["paths"]
        return Paths(patterns, self._base, self._workspaces, broad=True)

    @Once
    def _paths(self) -> Paths:
        return self._of_rule("secrets")

    @Once
    def _settings_paths(self) -> Paths:
        return self._of_rule("credentials")

    @Once
    def _other_paths(self) -> Paths:
        return self._of_rule("contents")

    def is_guarded(self, target: Target) -> bool:
        return "coding.secrets" not in self._settings.disable and self.is_secret(target)

    def leaks(self, path: str, source: Target, files: Files) -> bool:
        """Whether git would record a secret with this file, which it takes from `source`."""
        if path in files.with_secrets and self._other_paths.hold(path):
            return True
        is_inspected = "coding.credentials" not in self._settings.disable and self._settings_paths.hold(path)
        return self.is_guarded(Target((path,))) or (
            is_inspected and files.inspect("credentials", path, source) is not False
        )

    def named_by(self, call: Call) -> bool:
        return any(map(self.is_secret, set(_targets(call))))

    def is_secret(self, target: Target) -> bool:
        return any(map(self._has_secret_name, target.forms))


def _targets(call: Call) -> Iterator[Target]:
    yield from call.targets() or ()
    steps = {inner for line in call.lines.values() for step in line for inner in step.with_inner()}
    yield from (target for step in steps if not step.only_names for target in step.targets)
    yield from call.other_targets
    # A shell line may feed a patch to `apply_patch`.
    patched = (path for text in strings(call.arguments.get(COMMAND)) for path in patched_files(text))
    yield from (Target((call.placed(path),)) for path in patched if len(path) <= MAX_PATH)
