"""The repository that a path is in, or would be in once it is made."""

import os

from nodgate.disk import Answer, Disk, links, repository


def answer(disk: Disk, path: str) -> Answer:
    """The nearest folder, through its symlinks, and then the repository's top folder, if any."""
    real = links.real(disk, path)
    top = repository.top_of(real)
    is_file = os.path.isfile(real) or (not os.path.exists(real) and bool(os.path.splitext(real)[1]))
    return [os.path.dirname(real) if is_file else real, *([top] if top else [])]
