"""A strict stand-in for Slack: Socket Mode, and what people do."""

import json
import re
import uuid

from nodgate.channels.slack import edits, markup
from nodgate.channels.slack.platform import LIMITS
from support.chats import slack_blocks
from support.chats.slack_api import TEAM_ID, Click, SlackApi

_MOST_SOCKETS = 10
# Their answer is on the card, unless they come late.
_UNANSWERED = re.compile("(more|back|open):|type:.*:edit$")


class FakeSlack(SlackApi):
    name, title, limits = "slack", "Slack", LIMITS
    refreshes_without_gap = True
    has_menu = has_topics = False

    def __init__(self):
        super().__init__()
        self.rivals = 0
        """The sockets that other programs hold."""
        self.socket_mode = True
        self._silent = set()

    def id(self, who):
        return who if isinstance(who, str) else f"U0{who}" if who > 0 else f"C0{-who}"

    def table(self):
        return {"api_url": f"{self.url}/api/", **self._group}

    def use_group(self, group, topic=None):
        assert not topic
        self._group = {"channel_id": self.id(group)}

    def other_tokens(self):
        return {"app_token_file": self.app_token}

    def all_rates(self):
        return [LIMITS.rates, edits.RATES]

    def draw(self, message):
        return self.drawn(markup.content(message))

    # The socket.

    def greet(self, peer):
        count, app = len(self.peers) + self.rivals, self.app_token.split("-")[2]
        if not self.socket_mode or count > _MOST_SOCKETS:
            return self._dismiss(peer, "too_many_websockets" if self.socket_mode else "link_disabled")
        peer.send(json.dumps({"type": "hello", "num_connections": count, "connection_info": {"app_id": app}}))
        return self.start_sending(peer)

    def _dismiss(self, peer, reason):
        peer.send(json.dumps({"type": "disconnect", "reason": reason}))

    def refresh(self):
        for peer in self.peers:
            self._dismiss(peer, "warning")

    def receive(self, peer, frame):
        update = self.confirm(json.loads(frame)["envelope_id"])
        if update and update.key in self._silent:
            self.answers.setdefault(update.key, "")

    def envelope(self, kind, payload, key=None):
        key, is_event = key or str(uuid.uuid4()), kind == "events_api"
        frame = {
            "type": kind,
            "envelope_id": key,
            "payload": payload,
            "accepts_response_payload": not is_event,
        }
        return self.push(key, json.dumps(frame), retried=is_event)

    def event(self, **event):
        payload = {"type": "event_callback", "team_id": TEAM_ID, "api_app_id": self.app_id, "event": event}
        return self.envelope("events_api", payload)

    # What people do.

    def say(self, user_id, text, *, chat_id=None, reply_to=None, topic=None, age=0, **fields):
        """Slack keeps "/name" to itself, so it is typed as "!name". Only "/nodgate" is a slash command."""
        user = self.id(user_id)
        chat = self.id(chat_id or (reply_to.chat_id if reply_to else user))
        channel = self.own_chat(user) if chat == user else chat
        command, _, rest = text.partition(" ")
        if command == "/nodgate":
            assert not reply_to, "An app's commands do not work in threads."
            where = {"channel_id": channel, "channel_name": "directmessage" if chat == user else "ops"}
            who = {"user_id": user, "user_name": f"user.{user_id}", "team_id": TEAM_ID}
            typed = {"command": command, "text": slack_blocks.as_sent(rest)}
            return self.envelope("slash_commands", where | who | typed | fields)
        thread = {"thread_ts": reply_to.id, "parent_user_id": self.bot_user} if reply_to else {}
        text = slack_blocks.as_sent(re.sub("^/", "!", text)).replace("@nodgate", f"<@{self.bot_user}>")
        message = {"user": user, "team": TEAM_ID, "ts": self.new_ts(age), "text": text}
        if not reply_to:
            self.typed[channel].insert(0, message | fields)
        return self.event(type="message", channel=channel, **message | thread | fields)

    def _interact(self, user, team, channel, data, payload):
        self.clicks.append(click := Click(str(uuid.uuid4()), user, channel))
        if _UNANSWERED.match(data):
            self._silent.add(click.id)
        payload |= {"user": {"id": user, "team_id": team}, "team": {"id": TEAM_ID}, "trigger_id": click.id}
        self.envelope("interactive", payload, click.id)
        return click.id

    def press(self, message, label=None, *, by=None, data=None, team=TEAM_ID, author=None):
        if data is None:
            data = next(data for text, data in message.buttons.items() if label in text)
        thread = {"thread_ts": message.topic} if message.topic else {}
        self.tickets.append(response_url := f"{self.url}/actions/{uuid.uuid4().hex}")
        payload = {
            "type": "block_actions",
            "container": {"type": "message", "channel_id": message.channel, "message_ts": message.id},
            "message": {"user": author or self.bot_user, "ts": message.id, "blocks": message.blocks} | thread,
            "actions": [{"type": "button", "action_id": "0", "value": data}],
            "response_url": response_url,
        }
        return self._interact(self.id(by or message.chat_id), team, message.channel, data, payload)

    def fill_in(self, press_id, text):
        view, (click,) = self.forms[press_id].view, [click for click in self.clicks if click.id == press_id]
        [block] = view["blocks"]
        values = {block["block_id"]: {block["element"]["action_id"]: {"value": text}}}
        payload = {"type": "view_submission", "view": view | {"state": {"values": values}}}
        data = json.loads(view["private_metadata"])[-1]
        return self._interact(click.user, TEAM_ID, click.channel, data, payload)

    def garble(self):
        self.envelope("interactive", {"type": "block_actions"})

    def block(self, who):
        self.blocked.add(self.id(who))

    def change_bot(self):
        self.token, self.messages = "xoxb-1111-4444-secondBotSecret", []
        self.app_id, self.bot_user = "A0SECOND", "U0BOT2"
        self.app_token = "xapp-1-A0SECOND-5555-secondAppSecret"

    def change_token(self, token):
        self.token = token
        self.event(type="tokens_revoked", tokens={"bot": [self.bot_user]})
