"""A click does not say which buttons its card has, so each button carries the proof that we drew it."""

import hmac

import msgspec


class Value(msgspec.Struct, omit_defaults=True):
    data: str = ""
    proof: str = ""
    card: str = ""
    """For a form: the message that it was opened from."""


class Signer:
    """It keeps no state, so a card still works after a restart, and on another node."""

    def __init__(self, secret: str) -> None:
        self._key = secret.encode()

    def value(self, chat: str, data: str, card: str = "") -> Value:
        signed = msgspec.json.encode(["nodgate button", chat, data, card])
        return Value(data, hmac.digest(self._key, signed, "sha256")[:12].hex(), card)

    def drew(self, chat: str, value: Value) -> bool:
        return hmac.compare_digest(
            self.value(chat, value.data, value.card).proof.encode(), value.proof.encode()
        )
