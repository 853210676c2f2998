"""What a command or another tool's call does, by the TOML files in `table/`."""

from nodgate.policy.effects.described import EXACT, Described
from nodgate.policy.effects.lookup import Effects
from nodgate.policy.effects.schema import check, label_text

__all__ = ["EXACT", "Described", "Effects", "check", "label_text"]
