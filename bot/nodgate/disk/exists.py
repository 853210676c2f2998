"""Whether there is such a file."""

import os

from nodgate.disk import Answer, Disk


def answer(disk: Disk, path: str) -> Answer:
    return [path] if os.path.exists(path) else []
