"""The tokens that the command line and `Gate.connect` find in the state folder."""

from pathlib import Path

from nodgate.config import locate, state
from nodgate.core.actor import SERVICE
from nodgate.desk import agents, tokens
from nodgate.desk.context import TOKEN_HOLDER, Context
from nodgate.store.transaction import Tx


async def provide(ctx: Context, folder: Path) -> None:
    """The file comes first, so that a crash never leaves a token that nobody has."""

    def token_in(name: str) -> str:
        token = (folder / name).read_text("utf-8-sig").strip() if (folder / name).exists() else ""
        if not token:
            token = tokens.new_token()
            state.write_private(folder / name, token + "\n")
        return token

    first_start = not await ctx.db.read("SELECT 1 FROM agents LIMIT 1")
    operator, agent = token_in(locate.OPERATOR_TOKEN_FILE), first_start and token_in(locate.AGENT_TOKEN_FILE)

    def register(tx: Tx) -> None:
        if not tx.rows(TOKEN_HOLDER, hash=tokens.hashed(operator)):
            tokens.issue(tx, SERVICE, "operator", "operator", operator)
        if agent:
            tokens.issue(tx, SERVICE, "agent", agents.create(tx, SERVICE, agents.DEFAULT_NAME).id, agent)

    await ctx.db.write(register)
