"""An agent turns a user's feedback into a proposal for its SOUL.md.

With `nodgate serve` running:

    nodgate identity init default --preset friendly
    python examples/identity_feedback.py "Keep answers under five sentences."
"""

import asyncio
import sys

from nodgate import Gate


def revise(soul: str, feedback: str) -> str:
    """Your model would do this. Keeping the line endings keeps the diff down to the real change."""
    newline = "\r\n" if "\r\n" in soul else "\n"
    return newline.join([soul.rstrip("\r\n"), f"- {feedback}", ""]).lstrip("\r\n")


async def main(feedback: str) -> None:
    async with Gate.connect() as gate:
        documents = await gate.identity.read()
        proposal = await gate.identity.propose(
            "soul",
            revise(documents.soul, feedback),
            reason=f"The user said: {feedback}",
            base=documents.snapshot.number,
        )
        print(f"Proposed as #{proposal.code}.", flush=True)

        # An agent could go on working here, and read its documents again at its next start.
        ended = await gate.identity.wait(proposal)
        print(f"It was {ended.status}. The system prompt is now:\n")
        print(await gate.identity.system_prompt(memory="The user likes examples."))


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or "Keep answers under five sentences."))
