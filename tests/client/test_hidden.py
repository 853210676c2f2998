"""What a card cannot show of a guarded call is declared, so that no exact-call grant covers it."""

import functools
import os
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import ModuleType

import pytest
from pydantic import BaseModel, Field

from nodgate import SyncGate
from support.world import write_config


class Db:
    def __init__(self, name):
        self.name = name

    def wipe(self):
        return self.name

    @classmethod
    def wipe_all(cls): ...


@dataclass
class Staging: ...


class Target(BaseModel):
    host: str = Field(exclude=True)


def plain(value, session=None): ...
def enrol(cls, pupil): ...
def anything(**options): ...


def closure(db):
    return lambda: db.wipe()


def given_a_db(function):
    @functools.wraps(function)
    def wrapper(value):
        return function(value, Db("production"))

    return wrapper


@pytest.fixture
def asked(tmp_path):
    """Runs a function behind the gate, and gives its request."""
    config = write_config(tmp_path, 'default_policy = "auto_approve"')
    with SyncGate.embedded(config, terminal=False) as gate:

        def asked(function, *args, ignore=(), **kwargs):
            gate.guard("tool", ignore=ignore)(function)(*args, **kwargs)
            return gate.approver().history()[0]

        yield asked


def test_whatever_is_hidden_is_declared(asked):
    with closing(sqlite3.connect(":memory:")) as connection:
        requests = {
            "self": asked(Db.wipe, Db("production")),
            "a subclass of dict": asked(plain, type("Connection", (dict,), {})()),
            "bound": asked(Db("production").wipe),
            "cls": asked(Db.wipe_all.__func__, Db),
            "bound to a class": asked(Db.wipe_all),
            "built in": asked(connection.commit),
            "closure": asked(closure(Db("production"))),
            "decorated": asked(given_a_db(lambda *values: None), 1),
            "ignored": asked(plain, 1, Db("production"), ignore="session"),
            "ignored keyword": asked(anything, session=1, ignore="session"),
            "class of an argument": asked(plain, [{"on": Staging()}]),
            "excluded field": asked(plain, Target(host="production")),
        }
    assert [name for name, request in requests.items() if not request.hides_arguments] == []


def test_a_call_that_is_shown_whole_hides_nothing(asked):
    for request in (
        asked(plain, {"a": [1, None, Decimal("1.50"), Path("x"), date(2026, 1, 1)]}),
        asked(anything, n=1, ignore="session"),
        asked(os.getcwd),
    ):
        assert (request.hides_arguments, request.will_report) == (False, True)


def test_a_value_is_shown_though_its_parameter_is_called_cls(asked):
    assert asked(enrol, "7b", "A-17").arguments == {"cls": "7b", "pupil": "A-17"}


@pytest.mark.parametrize("name", ["RunContext", "RunContextWrapper", "RunnableConfig"])
def test_a_programs_own_class_is_shown_whatever_it_is_called(asked, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "agents.jobs", module := ModuleType("agents.jobs"))
    own = dataclass(type(name, (), {"__annotations__": {"database": str}, "__module__": module.__name__}))

    def wipe(context: own): ...

    assert asked(wipe, own("production")).arguments == {"context": {"database": "production"}}
