"""An agent that asks before it deletes a file.

    python examples/ask.py FILE [CONFIG]

With no config it asks at the terminal. If it is killed while it waits, run it again: the key
makes it join the same request, so the card that is already on the phone still answers it.
A request that has ended keeps its answer until the file changes.
"""

import asyncio
import sys
from pathlib import Path

from nodgate import Gate


async def main(path: Path, config: str | None) -> int:
    async with Gate.embedded(config) as gate:
        decision = await gate.request(
            "file.delete",
            {"path": path},
            reason="Freeing disk space",
            key=f"delete {path.name} of {path.stat().st_mtime_ns}",
        )
        if not decision:
            print(decision.message)
            return 1
        path.unlink()
        await decision.report("succeeded")
        print(f"Deleted, with the approval of {decision.approver}.", decision.note or "")
        return 0


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_file():
        sys.exit("Name a file to delete: python examples/ask.py FILE [CONFIG]")
    sys.exit(asyncio.run(main(Path(sys.argv[1]).absolute(), sys.argv[2] if len(sys.argv) > 2 else None)))
