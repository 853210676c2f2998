"""Discord's objects, with the fields that its documentation does not mark as optional."""

import base64
from datetime import UTC, datetime

EPOCH = 1_420_070_400_000
SERVER = "400000000000000001"
LONG_AGO = "2020-01-01T00:00:00+00:00"


def token_of(bot_id, secret="s3cret"):
    return f"{base64.b64encode(bot_id.encode()).decode().rstrip('=')}.Gabcde.{secret * 6}"


def time_of(snowflake):
    return ((int(snowflake) >> 22) + EPOCH) / 1000


def user(user_id, *, bot=False):
    name = "gatekeeper" if bot else f"user{user_id[-3:]}"
    known = {"id": user_id, "username": name, "global_name": None if bot else name.title()}
    return known | {"discriminator": "0", "avatar": None} | ({"bot": True} if bot else {})


def member(person, roles=()):
    return {
        "user": person,
        "roles": [*roles],
        "joined_at": LONG_AGO,
        "deaf": False,
        "mute": False,
        "flags": 0,
    }


def message(message_id, channel_id, author, content, components=(), age=0):
    numbered = [
        row
        | {"id": 10 * n, "components": [c | {"id": 10 * n + m} for m, c in enumerate(row["components"], 1)]}
        for n, row in enumerate(components, 1)
    ]
    return {
        "id": message_id,
        "channel_id": channel_id,
        "author": author,
        "content": content,
        "components": numbered,
        "timestamp": datetime.fromtimestamp(time_of(message_id) - age, UTC).isoformat(),
        "edited_timestamp": None,
        **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
        **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")},
        **dict.fromkeys(("type", "flags"), 0),
    }


def own_chat(channel_id, person):
    return {"id": channel_id, "type": 1, "recipients": [person], "last_message_id": None}


def channel(channel_id, rules):
    place = {"id": channel_id, "type": 0, "guild_id": SERVER, "name": "ops", "position": 0}
    return place | {"topic": None, "nsfw": False, "permission_overwrites": rules}


def thread(thread_id, parent_id):
    place = {"id": thread_id, "type": 11, "guild_id": SERVER, "name": "approvals", "parent_id": parent_id}
    state = {"archived": False, "locked": False, "auto_archive_duration": 60, "archive_timestamp": LONG_AGO}
    return place | {"owner_id": parent_id, "member_count": 1, "message_count": 1, "thread_metadata": state}


def role(role_id, permissions):
    named = {"id": role_id, "name": "role", "permissions": str(permissions), "color": 0, "position": 0}
    return named | dict.fromkeys(("hoist", "managed", "mentionable"), False)


def server():
    named = {"id": SERVER, "name": "Team", "icon": None, "features": [], "owner": False, "permissions": "0"}
    return named | {"approximate_member_count": 3, "approximate_presence_count": 1}


def application(application_id, owner_id, endpoint, team):
    named = {
        "id": application_id,
        "name": "nodgate",
        "description": "",
        "icon": None,
        "verify_key": "ab" * 32,
    }
    # A team's application names a stand-in user, who is nobody.
    owners = {"id": SERVER, "name": "Team", "icon": None, "members": [], "owner_user_id": owner_id}
    return named | {
        "owner": user(SERVER if team else owner_id),
        "team": owners if team else None,
        "interactions_endpoint_url": endpoint,
        **dict.fromkeys(("bot_public", "bot_require_code_grant"), False),
        **dict.fromkeys(("flags", "approximate_guild_count", "approximate_user_install_count"), 0),
    }


def interaction(interaction_id, token, application_id, kind, where, person):
    """Whoever installed the bot is named too, and is not the one who clicked."""
    in_server = {"guild_id": SERVER, "member": member(person) | {"permissions": "0"}, "context": 0}
    return (in_server if "guild_id" in where else {"user": person, "context": 1}) | {
        "id": interaction_id,
        "token": token,
        "application_id": application_id,
        "type": kind,
        "channel": where,
        "channel_id": where["id"],
        "version": 1,
        "locale": "en-US",
        "app_permissions": "0",
        "entitlements": [],
        "authorizing_integration_owners": {"0": where.get("guild_id", "0")},
        "attachment_size_limit": 10 * 2**20,
    }
