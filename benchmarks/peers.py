"""The two peers, each on SQLite in WAL at synchronous=FULL, doing what nodgate does."""

import contextlib
import itertools
import os
import sqlite3
from typing import TypedDict

os.environ["LANGSMITH_TRACING"] = "false"

from agentbarrier.errors import ApprovalRequired
from agentbarrier.models import Decision
from agentbarrier.runtime import PolicyEffect, PolicyRule, RuntimeBarrier, RuntimePolicy, SQLiteRuntimeStore
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

_numbers = itertools.count()


def arguments():
    number = next(_numbers)
    return {"order": f"A-{number}", "amount": number % 500, "note": "The parcel arrived damaged."}


@contextlib.contextmanager
def agentbarrier(folder):
    """Yields the full cycle and the unasked call."""
    rules = (PolicyRule("read", PolicyEffect.ALLOW, tool="read"),)
    policy = RuntimePolicy("1", rules, default_effect=PolicyEffect.REQUIRE_APPROVAL)
    with SQLiteRuntimeStore(folder / "agentbarrier.db") as store:
        barrier = RuntimeBarrier(policy=policy, store=store)

        def call(tool):
            given = arguments()
            return lambda: barrier.execute(
                tool_name=tool, arguments=given, idempotency_key=given["order"], operation=lambda: "ran"
            )

        def cycle():
            execute = call("refund")
            try:
                execute()
                raise AssertionError("It did not ask.")
            except ApprovalRequired as asked:
                store.decide(asked.action.action_id, Decision.APPROVE, decided_by="admin")
            assert execute() == "ran"

        def unasked():
            assert call("read")() == "ran"

        yield {"cycle": cycle, "unasked": unasked}


class _State(TypedDict, total=False):
    tool: str
    arguments: dict
    result: str


def _tool(state):
    approved = state["tool"] == "read" or interrupt(state["arguments"])
    return {"result": "ran" if approved else "denied"}


@contextlib.contextmanager
def langgraph(folder):
    with contextlib.closing(sqlite3.connect(folder / "langgraph.db", check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous = FULL")
        builder = StateGraph(_State).add_node("tool", _tool).add_edge(START, "tool").add_edge("tool", END)
        graph = builder.compile(checkpointer=SqliteSaver(connection))

        def begin(tool):
            given = arguments()
            thread = {"configurable": {"thread_id": given["order"]}}
            return thread, graph.invoke({"tool": tool, "arguments": given}, thread)

        def cycle():
            thread, paused = begin("refund")
            assert paused["__interrupt__"]
            assert graph.invoke(Command(resume=True), thread)["result"] == "ran"

        def unasked():
            assert begin("read")[1]["result"] == "ran"

        yield {"cycle": cycle, "unasked": unasked}
