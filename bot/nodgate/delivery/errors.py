"""How sending fails."""


class TryAgain(Exception):
    """A passing failure."""


class Undeliverable(Exception):
    """Trying again will not help."""


class Vanished(Exception):
    """The message to edit is no longer there."""


class Postponed(Exception):
    """This card's turn comes later, and the rest of the chat's outbox need not wait for it."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
