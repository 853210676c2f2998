"""The app that nodgate needs, as a link that opens Slack's form filled in."""

import json
from urllib.parse import quote

from nodgate.channels.slack.events import COMMAND

# The history scopes bring typed replies, and only from the chats that the bot is in.
SCOPES = (
    *("chat:write", "commands", "files:write", "im:write", "users:read"),
    *("im:history", "channels:history", "groups:history"),
)
_EVENTS = ("message.im", "message.channels", "message.groups", "tokens_revoked", "app_uninstalled")
_MANIFEST = {
    "display_information": {"name": "nodgate"},
    "features": {
        "bot_user": {"display_name": "nodgate"},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        "slash_commands": [{"command": COMMAND, "description": "Answer agents", "should_escape": True}],
    },
    "oauth_config": {"scopes": {"bot": SCOPES}},
    "settings": {
        "socket_mode_enabled": True,
        "interactivity": {"is_enabled": True},
        "event_subscriptions": {"bot_events": _EVENTS},
        "token_rotation_enabled": False,
    },
}
LINK = "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(
    json.dumps(_MANIFEST, separators=(",", ":")), safe=""
)
