"""The language of a config, found without loading the settings."""

import re
import unicodedata
from pathlib import Path

from nodgate.config import locate
from nodgate.errors import ConfigError

ALIASES = dict.fromkeys(("zh_cn", "zh_hans", "cn", "chinese", "中文"), "zh") | dict.fromkeys(
    ("en_us", "en_gb", "english"), "en"
)
_SETTING = re.compile(r"""^[^#\n]*\blanguage["']?[ \t]*=[ \t]*["']([^"'\n]*)""", re.MULTILINE)


def configured(given: locate.ConfigPath) -> str:
    """A file that is not valid TOML is told so in its own language too."""
    try:
        path = locate.config_file(given)
        return named(_written(path)) if path else "en"
    except (KeyError, TypeError, OSError):
        return "en"


def _written(path: Path) -> object:
    try:
        return locate.read_toml(path)["security"]["approval"]["notification"]["language"]
    except ConfigError:
        return next(iter(_SETTING.findall(path.read_text("utf-8", "replace"))), "")


def named(written: object) -> str:
    """English for a name that is none."""
    word = re.sub("[- ]", "_", unicodedata.normalize("NFKC", str(written)).strip().lower())
    return "zh" if ALIASES.get(word, word) == "zh" else "en"
