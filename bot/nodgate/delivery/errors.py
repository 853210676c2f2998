"""How sending fails."""


class TryAgain(Exception):
    """A passing failure."""


class Undeliverable(Exception):
    """Trying again will not help."""


class Vanished(Exception):
    """The message to edit is no longer there."""
