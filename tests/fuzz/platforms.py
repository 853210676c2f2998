"""A platform's incoming events, as its stand-in makes them and then damaged, through a whole service.

The text is a JSON object. The approver, or with `stranger` someone else, does `say` or `press`, and may
`fill` the form that this opens. Each key of `changes` picks a value of the event, and each of `bytes` a place
in Feishu's frames.
"""

import itertools
import json
import zlib
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from unittest import mock

from fuzz.scratch_service import service
from nodgate import app
from nodgate.delivery import chat_queue
from support.chats.fixtures import STAND_INS
from support.pacing import unpaced
from support.world import ADMIN, STRANGER, write_config

# Nothing runs out during a run, which would look like a stranger's doing.
POLICY = 'timeout = 86400\ntools.deploy = { policy = "require_approval", use_within = 86400 }'


def _pick(key, choices):
    return choices[zlib.crc32(ascii(key).encode()) % len(choices)]


def _slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def _changed(event, changes):
    """Text is added to text, the empty text removes a value, and anything else replaces it."""
    event = json.loads(json.dumps(event))
    for name, new in changes.items():
        if slots := list(_slots(event)):
            holder, key = _pick(name, slots)
            if new == "":
                del holder[key]
            else:
                holder[key] = holder[key] + new if type(new) is type(holder[key]) is str else new
    return event


def _overwritten(frame, changes):
    for name, new in changes.items():
        at, data = _pick(name, range(len(frame))), str(new).encode(errors="ignore")
        frame = frame[:at] + data + frame[at + len(data) :]
    return frame


@contextmanager
def _damaged(chat, changes):
    def as_json(text):
        return json.dumps(_changed(json.loads(text), changes))

    push, in_frame = (
        chat.push,
        {
            "slack": as_json,
            "discord": lambda frame: (frame[0], _changed(frame[1], changes)),
            "feishu": lambda frame: (frame[0], as_json(frame[1]).encode(), frame[2]),
        }.get(chat.name),
    )

    def push_frame(key, frame, *, retried):
        return push(key, in_frame(frame), retried=retried)

    def push_update(**update):
        return push(**_changed(update, changes))

    with mock.patch.object(chat, "push", push_frame if in_frame else push_update):
        yield


@contextmanager
def _damaged_frames(chat, changes):
    """The stand-in would object to the acknowledgement, which repeats the frame."""
    frames, receive = chat.frames, chat.receive

    def leniently(peer, frame):
        with suppress(AssertionError, KeyError):
            receive(peer, frame)

    def damaged(peer, update):
        chat.frames = frames
        return [_overwritten(frame, changes) for frame in frames(peer, update)]

    with mock.patch.multiple(chat, frames=damaged, receive=leniently):
        yield


def _script(text):
    with suppress(ValueError, RecursionError):
        if isinstance(script := json.loads(text), dict):
            return script
    return {"say": text, "stranger": True}


async def _all_heard(chat):
    """Events are handled in order, and a damaged one may never be confirmed."""
    last = chat.say(STRANGER, "hello")
    await chat.until(lambda: last not in chat.updates)
    chat.updates.clear()


async def _act(chat, script, card, code):
    def words(name):
        return str(script.get(name, "hello")).replace("k7m2qx", code).encode(errors="ignore").decode()[:1000]

    def table(name):
        return script[name] if isinstance(script.get(name), dict) else {}

    who, form = STRANGER if script.get("stranger") else ADMIN, None
    if "press" in script and "fill" in script and chat.limits.input_length:
        opening = chat.press(card, data=f"type:{code}:edit", by=ADMIN)
        with suppress(AssertionError):  # A card that is redrawn may have no such button.
            form = await chat.until(lambda: opening in chat.forms, 0.5) and opening
    in_frames = _damaged_frames(chat, table("bytes")) if chat.name == "feishu" else nullcontext()
    with in_frames:
        with _damaged(chat, table("changes")):
            if form and who == ADMIN:
                chat.fill_in(form, words("fill"))
            elif "press" in script:
                chat.press(card, data=words("press"), by=who)
            else:
                chat.say(who, words("say"), reply_to=card if script.get("reply") else None)
        await _all_heard(chat)


@asynccontextmanager
async def events(name, folder):
    """The bot goes on listening, at worst skips a damaged event, and a stranger changes nothing."""
    with (
        unpaced(),
        mock.patch.object(app, "FLUSH_SECONDS", 0),
        mock.patch.object(chat_queue, "FOLD_SECONDS", 0),
    ):
        async with (
            STAND_INS[name]() as chat,
            service(write_config(folder, POLICY, chats=[chat])) as (world, errors),
        ):
            numbers, waiting, card = itertools.count(), None, None
            await world.channel_is(chat, "up")

            async def state():
                request, status = await world.operator.get(waiting.id), await world.operator.status()
                return request.status, request.votes, status.audit_seq

            async def check(text):
                """Gives the status of the call that waited."""
                nonlocal waiting, card
                if not waiting:
                    await world.operator.resume()
                    waiting = await world.gate.submit("deploy", {"n": next(numbers)})
                    card = await chat.card(waiting.code, ADMIN)
                    await world.all_sent()
                script, before = _script(text), await state()
                await _act(chat, script, card, waiting.code)
                is_damaged = script.get("changes") or script.get("bytes")
                for error in errors:
                    assert is_damaged and "was skipped" in error.getMessage(), error.getMessage()
                errors.clear()
                after = await state()
                if script.get("stranger") and str(chat.id(ADMIN)) not in text:
                    assert after == before
                if after[0] != "pending":
                    waiting = None
                return after[0]

            yield check
