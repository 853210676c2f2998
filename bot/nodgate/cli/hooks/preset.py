"""The policy that goes with a hook. Without it, every read of a file would ask."""

import os
from pathlib import Path

from nodgate.cards.text import Text
from nodgate.cli import wording
from nodgate.cli.common import call
from nodgate.cli.setup import workspaces
from nodgate.cli.setup.dialog import Dialog
from nodgate.cli.setup.workspaces import CODING
from nodgate.config.edit import Draft
from nodgate.config.settings import Approval
from nodgate.errors import NodgateError
from nodgate.policy import presets


def _has_own_policy(approval: Approval) -> bool:
    written = approval.presets or approval.entries() or approval.chains
    return bool(written) or approval.default_policy != Approval().default_policy


def _wants_coding(draft: Draft, dialog: Dialog, folders: list[Path]) -> bool:
    """Unasked, it is added only where it has a folder, and loosens no policy that somebody wrote."""
    dialog.say("workspace.preset", description=Text(presets.available(dialog.language)[CODING]))
    if folders:
        return True
    if dialog.prompts:
        return dialog.agrees("workspace.add_preset")
    approval = draft.settings().approval
    if not _has_own_policy(approval) and (approval.workspaces or workspaces.present_repository()):
        return True
    dialog.say("workspace.how_to_add", path=draft.path)
    return False


def offer(config: Path | None, wanted: bool | None, folders: list[Path]) -> None:
    draft, dialog = Draft(config), Dialog(None, wording.language())
    if not (wanted or folders or draft.path.exists()) and os.environ.get("NODGATE_URL"):
        return  # The policy is with the service, elsewhere.
    if wanted is False and not folders:
        return
    present = draft.settings().approval.presets
    if CODING not in present and (_wants_coding(draft, dialog, folders) if wanted is None else wanted):
        draft.set(workspaces.PRESETS, [*present, CODING])
    workspaces.add(draft, dialog, folders)
    if not draft.changes:
        return
    draft.save()
    dialog.say("init.saved", path=draft.path)
    try:
        call("reload", list[str])
    except NodgateError:
        dialog.say("workspace.at_reload")
