"""An agent's documents as files. Bytes are kept exactly, line endings and a byte order mark included."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodgate.core.identity import FILE_NAMES, MAX_CHARACTERS, DocumentName, content_hash
from nodgate.errors import NodgateError

_MAX_BYTES = 4 * MAX_CHARACTERS


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NodgateError("invalid_request", f"{path} cannot be used: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NodgateError("invalid_request", f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _content(path: Path) -> bytes:
    """Only enough of it to know whether it is too long."""
    with _explained(path), path.open("rb") as file:
        return file.read(_MAX_BYTES + 1)


def read(path: Path) -> str:
    content = _content(path)
    with _explained(path):
        if len(content) > _MAX_BYTES or len(text := content.decode()) > MAX_CHARACTERS:
            raise NodgateError("too_large", f"{path} has over {MAX_CHARACTERS:,} characters. Shorten it.")
    return text


def _present(folder: Path) -> dict[DocumentName, Path]:
    """In any letter case, as on Windows and macOS, though the exact name comes first."""
    with _explained(folder):
        paths = sorted(folder.iterdir(), key=lambda path: path.name in FILE_NAMES.values())
    found = {path.name.lower(): path for path in paths}
    present = {
        document: found[name.lower()] for document, name in FILE_NAMES.items() if name.lower() in found
    }
    for path in present.values():
        # The folder may be an agent's, and a link could lead to what only we may read.
        if path.is_symlink() or not path.is_file():
            raise NodgateError("invalid_request", f"{path} is a link, or no plain file. Move it away.")
    return present


def read_folder(folder: Path) -> dict[DocumentName, str]:
    if not (paths := _present(folder)):
        raise NodgateError("not_found", f"{folder} has none of {', '.join(FILE_NAMES.values())}.")
    return {document: read(path) for document, path in paths.items()}


def survey(folder: Path) -> tuple[dict[DocumentName, Path], dict[DocumentName, str]]:
    """Where each document goes, and the hash of each file that is there."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    present = _present(folder)
    paths = {document: folder / name for document, name in FILE_NAMES.items()} | present
    return paths, {document: content_hash(_content(path)) for document, path in present.items()}


def replace(path: Path, text: str) -> None:
    from nodgate.config import state  # Slow to import.

    with _explained(path):
        state.write_whole(path, text.encode(), private=False)  # The agent may run as another user.
