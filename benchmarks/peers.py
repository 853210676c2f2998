"""The two peers, each on SQLite in WAL at synchronous=FULL, doing what nodgate does."""

import contextlib
import itertools
import os
import sqlite3
from typing import TypedDict

os.environ["LANGSMITH_TRACING"] = "false"

from agentbarrier.errors import ApprovalRequired
from agentbarrier.models import Decision
from agentbarrier.runtime import PolicyEffect, RuntimeBarrier, RuntimePolicy, SQLiteRuntimeStore
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

_numbers = itertools.count()


@contextlib.contextmanager
def agentbarrier(folder):
    """Yields the full cycle and the unasked call. Each takes a tool and its arguments."""
    with SQLiteRuntimeStore(folder / "agentbarrier.db") as store:
        asking, allowing = (
            RuntimeBarrier(policy=RuntimePolicy("1", (), default_effect=effect), store=store)
            for effect in (PolicyEffect.REQUIRE_APPROVAL, PolicyEffect.ALLOW)
        )

        def call(barrier, tool, arguments):
            key = str(next(_numbers))
            return lambda: barrier.execute(
                tool_name=tool, arguments=arguments, idempotency_key=key, operation=lambda: "ran"
            )

        def cycle(tool, arguments):
            execute = call(asking, tool, arguments)
            try:
                execute()
                raise AssertionError("It did not ask.")
            except ApprovalRequired as asked:
                store.decide(asked.action.action_id, Decision.APPROVE, decided_by="admin")
            assert execute() == "ran"

        def unasked(tool, arguments):
            assert call(allowing, tool, arguments)() == "ran"

        yield {"cycle": cycle, "unasked": unasked}


class _State(TypedDict, total=False):
    asks: bool
    tool: str
    arguments: dict
    result: str


def _tool(state):
    approved = not state["asks"] or interrupt(state["arguments"])
    return {"result": "ran" if approved else "denied"}


@contextlib.contextmanager
def langgraph(folder):
    with contextlib.closing(sqlite3.connect(folder / "langgraph.db", check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous = FULL")
        builder = StateGraph(_State).add_node("tool", _tool).add_edge(START, "tool").add_edge("tool", END)
        graph = builder.compile(checkpointer=SqliteSaver(connection))

        def begin(asks, tool, arguments):
            thread = {"configurable": {"thread_id": str(next(_numbers))}}
            return thread, graph.invoke({"asks": asks, "tool": tool, "arguments": arguments}, thread)

        def cycle(tool, arguments):
            thread, paused = begin(True, tool, arguments)
            assert paused["__interrupt__"]
            assert graph.invoke(Command(resume=True), thread)["result"] == "ran"

        def unasked(tool, arguments):
            assert begin(False, tool, arguments)[1]["result"] == "ran"

        yield {"cycle": cycle, "unasked": unasked}
