"""The tokens that the command line and `Gate.connect` find in the state folder."""

from pathlib import Path

from nodgate.config import locate, state
from nodgate.core.actor import SERVICE
from nodgate.service.accounts import agents, tokens
from nodgate.service.cluster import nodes
from nodgate.service.context import TOKEN_HOLDER, Context
from nodgate.store.transaction import Tx

# On a node, the hash of the operator token that it registered, which a new one replaces.
_REGISTERED_FILE = "operator.hash"


def _content(path: Path) -> str:
    return path.read_text("utf-8-sig").strip() if path.exists() else ""


def _token_in(path: Path) -> str:
    """The file comes first, so that a crash never leaves a token that nobody has."""
    if not (token := _content(path)):
        state.write_private(path, (token := tokens.new_token()) + "\n")
    return token


async def provide(ctx: Context, folder: Path) -> None:
    file, earlier = folder / locate.OPERATOR_TOKEN_FILE, _content(folder / _REGISTERED_FILE)
    operator = _token_in(file)
    known = await ctx.db.lookup(TOKEN_HOLDER, hash=tokens.hashed(operator))
    new_store = not await ctx.db.read("SELECT 1 FROM agents LIMIT 1")
    # Another node has revoked this one's token, which must not come back.
    if revoked := earlier == tokens.hashed(operator) and not known and not new_store:
        file.unlink()
        operator = _token_in(file)
    operator_hash = tokens.hashed(operator)
    new_node = ctx.node and not earlier and not known
    agent = _token_in(folder / locate.AGENT_TOKEN_FILE) if new_store or new_node else None

    def register(tx: Tx) -> None:
        if earlier and earlier != operator_hash:
            tx.execute("DELETE FROM tokens WHERE hash = :hash AND role = 'operator'", hash=earlier)
            tx.revoked.append(earlier)
        if revoked or len(nodes.load(tx).nodes) > 1:
            tokens.add(tx, SERVICE, "operator", "operator", operator)
        elif not tx.rows(TOKEN_HOLDER, hash=operator_hash):
            tokens.issue(tx, SERVICE, "operator", "operator", operator)
        if agent:
            if not tx.rows("SELECT 1 FROM agents LIMIT 1"):
                agents.create(tx, SERVICE, agents.DEFAULT_NAME)
            # Only the first agent of all: a later one of that name is someone else.
            [(agent_id, removed)] = tx.rows("SELECT id, removed FROM agents ORDER BY id LIMIT 1")
            if not removed:
                tokens.add(tx, SERVICE, "agent", agent_id, agent)

    await ctx.db.write(register)
    if ctx.node and earlier != operator_hash:
        state.write_private(folder / _REGISTERED_FILE, operator_hash + "\n")
