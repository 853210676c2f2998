"""The real service in a scratch folder, and an agent that does real work there."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tomlkit

from nodgate.cards import plain
from nodgate.cards.catalogue import Catalogue
from nodgate.channels import keyboard
from nodgate.cli.common import padded
from nodgate.cli.wording import speak, term
from nodgate.client.decision import Denied
from nodgate.client.gate import Gate
from nodgate.config import load, state
from nodgate.config.settings import Settings
from nodgate.core.history.audit import Event
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue

TOOLS = {
    "file.read": {"policy": "auto_approve"},
    "folder.delete": {"policy": "require_approval", "risk_level": "high"},
    "database.drop": {"policy": "always_deny"},
}
FILES = {"notes.txt": "build-cache is stale", "build-cache/app.o": "old", "customers.db": "precious"}


def _config(own: Settings, language: str, phone: bool) -> dict[str, Any]:
    """The user's way to their chats, with the demo's own state and policy."""
    notification = {"channels": [*own.platforms_in_use] if phone else ["cli"], "language": language}
    connection = own.model_dump(mode="json", include={*own.platforms, "approvers"}, exclude_none=True)
    return (connection if phone else {}) | {
        "server": {"listen": False, "state_dir": "state"},
        "security": {"approval": {"tools": TOOLS, "notification": notification}},
    }


async def run(config: Path | None, language: str | None) -> None:
    own = load.load(config)
    wanted = {"security": {"approval": {"notification": {"language": language or own.notification.language}}}}
    t = Catalogue(load.parse(wanted, None).notification.language, folder="demo")
    speak(t.language)
    phone = bool(own.platforms_in_use)
    with ExitStack() as stack:
        try:
            if phone:  # A second poller would take the answers meant for the real service.
                stack.callback(state.claim(own.server.state_dir).release)
        except NodgateError:
            print(t("busy"))
            phone = False
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodgate-demo-")))
        service, project = folder / "service", folder / "project"
        service.mkdir()
        (service / "config.toml").write_text(tomlkit.dumps(_config(own, t.language, phone)), "utf-8")
        for name, content in FILES.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(content)

        async with Gate.embedded(service / "config.toml", agent="tidy-bot") as gate:
            await _work(gate, project, t, phone)
            print(f"\n{t('trail')}")
            for event in await gate.approver().call("events", list[Event]):
                data = jsonvalue.decode(event.data)
                facts = " ".join(
                    str(data[key]) for key in ("tool", "status", "cause", "approver") if key in data
                )
                kind = padded(term(event.type, "event"), 16)
                print(f"  {event.seq:>2} {event.hash[:8]} {kind} {facts}".rstrip())
        if not phone:
            print(f"\n{t('next')}")


async def _work(gate: Gate, project: Path, t: Catalogue, phone: bool) -> None:
    def say(key: str, **fields: object) -> None:
        print(plain.words(t(key, **fields)), flush=True)

    def show_files() -> None:
        say("files", names=", ".join(sorted(path.name for path in project.iterdir())))

    can_ask = phone or keyboard.screen() is not None

    @gate.guard("file.read", session_id="demo")
    async def read(path: Path) -> str:
        return path.read_text()

    # A person's edit could point the deletion outside the scratch folder.
    @gate.guard(
        "folder.delete",
        session_id="demo",
        reason=t("reason"),
        timeout=None if can_ask else 0.1,
        accept_edits=False,
    )
    async def delete_folder(path: Path) -> None:
        shutil.rmtree(path)

    @gate.guard("database.drop", session_id="demo")
    async def drop_database(path: Path) -> None:
        path.unlink()

    say("intro", folder=project)
    print()
    say("read")
    say("notes", text=await read(project / "notes.txt"))
    for step, call, target in (
        ("clean", delete_folder, "build-cache"),
        ("wipe", drop_database, "customers.db"),
    ):
        print()
        say(step)
        if step == "clean" and (phone or not can_ask):
            say("phone" if phone else "no_terminal")
        try:
            await call(project / target)
        except Denied as denied:
            say("refused", text=denied)
        show_files()
