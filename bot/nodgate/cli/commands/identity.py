"""`nodgate identity`: an agent's documents and their snapshots."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click

from nodgate.cards import escape
from nodgate.cli.common import (
    complain,
    failure,
    print_json,
    print_result,
    with_approver,
)
from nodgate.cli.group import Group
from nodgate.cli.options import PATH, config_option, json_option
from nodgate.cli.wording import term, words
from nodgate.client import identity_files
from nodgate.client.identity import NO_DOCUMENTS
from nodgate.core.identity import FILE_NAMES, DocumentName, Snapshot
from nodgate.errors import NodgateError
from nodgate.protocol.identity import Preset

group = Group("identity", help="An agent's documents, and their snapshots.")

agent_argument = click.argument("agent", help="The agent's name or ID.")
document_argument = click.argument("document", help="soul, instructions or user_profile, or its file's name.")
snapshot_option = click.option("--snapshot", help="A snapshot's number or name. Default: the latest.")


def _document(typed: str) -> DocumentName:
    for document, file_name in FILE_NAMES.items():
        if typed.lower() in (document, file_name.lower(), file_name.lower().removesuffix(".md")):
            return document
    raise failure("invalid_request", "identity.documents", names=", ".join(FILE_NAMES))


def _describe(snapshot: Snapshot) -> str:
    when = f"{datetime.fromtimestamp(snapshot.at / 1000):%Y-%m-%d %H:%M}"
    restore = words("identity.restore", number=snapshot.restored)
    cause = restore if snapshot.cause == "restore" else term(snapshot.cause or "", "event")
    changed = ", ".join(FILE_NAMES[document] for document in snapshot.changed) or words("identity.no_change")
    parts = [
        when,
        words("identity.by", cause=cause, name=snapshot.by),
        changed,
        *(f"[{n}]" for n in snapshot.names),
        snapshot.note,
    ]
    return f"{snapshot.number:>4}  " + escape.line("  ".join(filter(None, parts)), 400)


def _report(snapshot: Snapshot, as_json: bool) -> None:
    print_result(snapshot, _describe(snapshot), as_json)


def _print_text(text: str) -> None:
    """Exact bytes into a file or a pipe. On a terminal, with nothing hidden and nothing obeyed."""
    if sys.stdout.isatty():
        print(escape.visible(text.removesuffix("\n")))
    else:
        sys.stdout.buffer.write(text.encode())


@group.command()
@agent_argument
@click.option("--preset", type=click.Choice(get_args(Preset)), help="Default: professional.")
@click.option("--name", help="What it calls itself.")
@click.option("--emoji")
@click.option("--scenario", "scenarios", multiple=True, help="What it helps with. Repeat for more.")
@click.option("--style", help="How it should talk, in your words.")
@click.option("--from", "folder", type=PATH, help="Start from the files in this folder.")
@click.option("--force", is_flag=True, help="Even if it has documents.")
@json_option
def init(agent: str, as_json: bool, **wishes: Any) -> None:
    """Write an agent's first documents."""
    _report(with_approver(lambda approver: approver.identity(agent).init(**wishes)), as_json)


@group.command()
@agent_argument
@click.argument("document", required=False, help="Default: the system prompt of all three.")
@snapshot_option
@json_option
def show(agent: str, document: str | None, snapshot: str | None, as_json: bool) -> None:
    """Print a document, or the system prompt."""
    name = _document(document) if document else None
    documents = with_approver(lambda approver: approver.identity(agent).read(snapshot))
    if as_json:
        print_json(documents[name] if name else documents)
    elif not documents.snapshot.number:
        complain(NO_DOCUMENTS)
    else:
        _print_text(documents[name] if name else documents.system_prompt() + "\n")


def _run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    try:
        subprocess.run([*shlex.split(editor, posix=os.name != "nt"), path], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        raise failure("invalid_request", "identity.editor", editor=editor) from None


@group.command()
@agent_argument
@document_argument
@click.option("--file", type=PATH, help="Take the text from here, and open no editor.")
@click.option("--note")
@json_option
def edit(agent: str, document: str, file: Path | None, note: str | None, as_json: bool) -> None:
    """Change a document yourself."""
    name, base, path = _document(document), None, file
    if path is None:
        current = with_approver(lambda approver: approver.identity(agent).read())
        base, path = current.snapshot.number, Path(tempfile.mkdtemp(prefix="nodgate-"), FILE_NAMES[name])
        identity_files.replace(path, current[name])
    try:
        if file is None:
            _run_editor(path)
        text = identity_files.read(path)
        snapshot = with_approver(lambda a: a.identity(agent).edit(name, text, note, base=base))
    except NodgateError as error:
        kept = "" if file else words("identity.kept", path=path)
        raise NodgateError(error.code, error.message + kept) from None
    if file is None:
        shutil.rmtree(path.parent)
    _report(snapshot, as_json)


@group.command("list")
@agent_argument
@click.option("--limit", default=50, type=int)
@click.option("--before", type=int, help="Only those before this number.")
@click.option("--named", is_flag=True, help="Only those with a name.")
@json_option
def list_snapshots(agent: str, limit: int, before: int | None, named: bool, as_json: bool) -> None:
    """List the snapshots, newest first."""
    found = with_approver(lambda a: a.identity(agent).snapshots(limit, before=before, named=named))
    print_result(found, "\n".join(map(_describe, found)) or words("identity.none"), as_json)


@group.command()
@agent_argument
@click.argument("old", required=False, help="Default: the one before the latest.")
@click.argument("new", required=False, help="Default: the latest.")
@json_option
def diff(agent: str, old: str | None, new: str | None, as_json: bool) -> None:
    """Compare two snapshots, each by its number or name."""
    diffs = with_approver(lambda approver: approver.identity(agent).diff(old, new))
    if as_json:
        print_json(diffs)
    else:
        for name, hunks in diffs.items():
            _print_text(f"--- a/{FILE_NAMES[name]}\n+++ b/{FILE_NAMES[name]}\n{hunks}\n")


@group.command("name")
@agent_argument
@click.argument("name")
@snapshot_option
@json_option
def name_snapshot(agent: str, name: str, snapshot: str | None, as_json: bool) -> None:
    """Name a snapshot, to come back to it by that name."""
    _report(with_approver(lambda approver: approver.identity(agent).name(name, snapshot)), as_json)


@group.command()
@agent_argument
@click.argument("snapshot", help="Its number or name.")
@json_option
def restore(agent: str, snapshot: str, as_json: bool) -> None:
    """Bring back a snapshot's documents, as a new snapshot."""
    _report(with_approver(lambda approver: approver.identity(agent).restore(snapshot)), as_json)


@group.command()
@agent_argument
@click.argument("folder", type=PATH)
@click.option("--force", is_flag=True, help="Discard edits made in the folder.")
@json_option
def export(agent: str, folder: Path, force: bool, as_json: bool) -> None:
    """Write the approved documents into a folder."""
    paths = with_approver(lambda approver: approver.identity(agent).export(folder, force=force))
    written = "\n".join(words("identity.wrote", path=path) for path in paths)
    print_result([str(path) for path in paths], written or words("identity.current"), as_json)


@group.command()
@document_argument
@click.argument("file", type=PATH, help="The whole new text.")
@click.option("--reason", required=True, help="Why, for the person who decides.")
@json_option
@config_option
def propose(document: str, file: Path, reason: str, as_json: bool, config: Path | None) -> None:
    """As an agent, with its token: ask for a change, and return at once."""
    from nodgate.client.sync import SyncGate

    name, text = _document(document), identity_files.read(file)
    with SyncGate.connect(config=config, patience=0) as gate:
        proposal = gate.identity.propose(name, text, reason)
    print_result(
        proposal, words("identity.proposed", code=proposal.code, status=term(proposal.status)), as_json
    )
    sys.exit(0 if proposal.status == "pending" else 1)
