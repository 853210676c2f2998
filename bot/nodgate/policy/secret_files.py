"""Whether a call names a secret file, going by names alone and whatever the presets."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from nodgate.core.once import Once
from nodgate.disk import MAX_PATH
from nodgate.policy import presets
from nodgate.policy.call import COMMAND, Call, patched_files, strings
from nodgate.policy.entries import PolicySettings
from nodgate.policy.files import Target
from nodgate.policy.paths import Paths

_FOR_A_PATH = re.compile(r"path|file|(?:^|_)(?:dest|destination|target|uri)$", re.IGNORECASE)
_FOR_CONTENT = re.compile(r"text|content|data|body", re.IGNORECASE)


@lru_cache(4096)
def _may_hold_a_path(argument: str) -> bool:
    return bool(_FOR_A_PATH.search(argument)) and not _FOR_CONTENT.search(argument)


def may_be_named(arguments: Mapping[str, Any]) -> bool:
    return any(_may_hold_a_path(name[:64]) for name in arguments)


class SecretFiles:
    def __init__(self, settings: PolicySettings, base: Path, workspaces: list[str]) -> None:
        self._not_secret, self._base, self._workspaces = settings.not_secret, base, workspaces

    @Once
    def _paths(self) -> Paths:
        return Paths(
            presets.coding_rule("secrets", self._not_secret)["paths"],
            self._base,
            self._workspaces,
            broad=True,
        )

    def named_by(self, call: Call) -> bool:
        return any(map(self.is_secret, set(_targets(call))))

    def is_secret(self, target: Target) -> bool:
        # The caller may be on Windows.
        return any(self._paths.hold(form.replace("\\", "/")) for form in target.forms)


def _targets(call: Call) -> Iterator[Target]:
    yield from call.targets() or ()
    steps = {inner for line in call.lines.values() for step in line for inner in step.with_inner()}
    yield from (target for step in steps if not step.only_names for target in step.targets)
    # Other tools have other names for a path, and a shell line may feed a patch to `apply_patch`.
    texts = [*strings([value for name, value in call.arguments.items() if _may_hold_a_path(name[:64])])]
    texts += (path for text in strings(call.arguments.get(COMMAND)) for path in patched_files(text))
    for text in texts:
        if len(text) <= MAX_PATH:
            yield Target((call.placed(text.strip().removeprefix("file://").removeprefix("@")),))
