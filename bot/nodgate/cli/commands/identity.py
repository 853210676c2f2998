"""`nodgate identity`: an agent's documents and their snapshots."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from nodgate.cards import escape
from nodgate.cli.common import (
    Config,
    Json,
    complain,
    failure,
    print_json,
    print_result,
    with_approver,
)
from nodgate.cli.wording import term, words
from nodgate.client import identity_files
from nodgate.client.identity import NO_DOCUMENTS
from nodgate.core.identity import FILE_NAMES, DocumentName, Snapshot
from nodgate.errors import NodgateError
from nodgate.protocol.identity import Preset

app = typer.Typer(name="identity", help="An agent's documents, and their snapshots.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(help="The agent's name or ID.")]
Document = Annotated[str, typer.Argument(help="soul, instructions or user_profile, or its file's name.")]
Which = Annotated[str | None, typer.Option(help="A snapshot's number or name. Default: the latest.")]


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


@app.command()
def init(
    agent: Agent,
    preset: Annotated[Preset | None, typer.Option(help="Default: professional.")] = None,
    name: Annotated[str | None, typer.Option(help="What it calls itself.")] = None,
    emoji: str | None = None,
    scenario: Annotated[list[str] | None, typer.Option(help="What it helps with. Repeat for more.")] = None,
    style: Annotated[str | None, typer.Option(help="How it should talk, in your words.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--from", help="Start from the files in this folder.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if it has documents.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Write an agent's first documents."""
    snapshot = with_approver(
        config,
        lambda approver: approver.identity(agent).init(
            preset, name=name, emoji=emoji, scenarios=scenario or (), style=style, folder=folder, force=force
        ),
    )
    _report(snapshot, as_json)


@app.command()
def show(
    agent: Agent,
    document: Annotated[str | None, typer.Argument(help="Default: the system prompt of all three.")] = None,
    snapshot: Which = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Print a document, or the system prompt."""
    name = _document(document) if document else None
    documents = with_approver(config, lambda approver: approver.identity(agent).read(snapshot))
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


@app.command()
def edit(
    agent: Agent,
    document: Document,
    file: Annotated[Path | None, typer.Option(help="Take the text from here, and open no editor.")] = None,
    note: str | None = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Change a document yourself."""
    name, base, path = _document(document), None, file
    if path is None:
        current = with_approver(config, lambda approver: approver.identity(agent).read())
        base, path = current.snapshot.number, Path(tempfile.mkdtemp(prefix="nodgate-"), FILE_NAMES[name])
        identity_files.replace(path, current[name])
    try:
        if file is None:
            _run_editor(path)
        text = identity_files.read(path)
        snapshot = with_approver(config, lambda a: a.identity(agent).edit(name, text, note, base=base))
    except NodgateError as error:
        kept = "" if file else words("identity.kept", path=path)
        raise NodgateError(error.code, error.message + kept) from None
    if file is None:
        shutil.rmtree(path.parent)
    _report(snapshot, as_json)


@app.command("list")
def list_snapshots(
    agent: Agent,
    limit: int = 50,
    before: Annotated[int | None, typer.Option(help="Only those before this number.")] = None,
    named: Annotated[bool, typer.Option("--named", help="Only those with a name.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List the snapshots, newest first."""
    found = with_approver(config, lambda a: a.identity(agent).snapshots(limit, before=before, named=named))
    print_result(found, "\n".join(map(_describe, found)) or words("identity.none"), as_json)


@app.command()
def diff(
    agent: Agent,
    old: Annotated[str | None, typer.Argument(help="Default: the one before the latest.")] = None,
    new: Annotated[str | None, typer.Argument(help="Default: the latest.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Compare two snapshots, each by its number or name."""
    diffs = with_approver(config, lambda approver: approver.identity(agent).diff(old, new))
    if as_json:
        print_json(diffs)
    else:
        for name, hunks in diffs.items():
            _print_text(f"--- a/{FILE_NAMES[name]}\n+++ b/{FILE_NAMES[name]}\n{hunks}\n")


@app.command("name")
def name_snapshot(
    agent: Agent, name: str, snapshot: Which = None, as_json: Json = False, config: Config = None
) -> None:
    """Name a snapshot, to come back to it by that name."""
    _report(with_approver(config, lambda approver: approver.identity(agent).name(name, snapshot)), as_json)


@app.command()
def restore(
    agent: Agent,
    snapshot: Annotated[str, typer.Argument(help="Its number or name.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Bring back a snapshot's documents, as a new snapshot."""
    _report(with_approver(config, lambda approver: approver.identity(agent).restore(snapshot)), as_json)


@app.command()
def export(
    agent: Agent,
    folder: Path,
    force: Annotated[bool, typer.Option("--force", help="Discard edits made in the folder.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Write the approved documents into a folder."""
    paths = with_approver(config, lambda approver: approver.identity(agent).export(folder, force=force))
    written = "\n".join(words("identity.wrote", path=path) for path in paths)
    print_result([str(path) for path in paths], written or words("identity.current"), as_json)


@app.command()
def propose(
    document: Document,
    file: Annotated[Path, typer.Argument(help="The whole new text.")],
    reason: Annotated[str, typer.Option(help="Why, for the person who decides.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """As an agent, with its token: ask for a change, and return at once."""
    from nodgate.client.sync import SyncGate

    name, text = _document(document), identity_files.read(file)
    with SyncGate.connect(config=config, patience=0) as gate:
        proposal = gate.identity.propose(name, text, reason)
    print_result(
        proposal, words("identity.proposed", code=proposal.code, status=term(proposal.status)), as_json
    )
    raise typer.Exit(proposal.status != "pending")
