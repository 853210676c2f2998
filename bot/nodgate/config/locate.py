"""Where the config, the state and the shipped files are. Light enough for every command to import."""

import os
import tomllib
from pathlib import Path
from typing import Any

import platformdirs

from nodgate.errors import ConfigError

URL_FILE = "url"
OPERATOR_TOKEN_FILE = "operator.token"
AGENT_TOKEN_FILE = "agent.token"

ConfigPath = str | os.PathLike[str] | None


def default_config() -> Path:
    return platformdirs.user_config_path("nodgate", appauthor=False) / "config.toml"


def default_state_dir() -> Path:
    return platformdirs.user_state_path("nodgate", appauthor=False)


def config_file(given: ConfigPath = None) -> Path | None:
    """Never looks in the current folder by itself, since an agent can write there."""
    if chosen := given or os.environ.get("NODGATE_CONFIG"):
        return Path(os.path.expanduser(chosen)).absolute()
    default = default_config()
    return default if default.exists() else None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        fault = "there is no such file; correct the path, or create it with `nodgate init`"
    except OSError as error:
        fault = f"it cannot be read: {error.strerror}"
    except UnicodeDecodeError:
        fault = "it is not UTF-8 text; save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        fault = f"it is not valid TOML: {error}{_toml_hint(path, str(error))}"
    raise ConfigError(path, [fault])


def _toml_hint(path: Path, error: str) -> str:
    """Names the likely cause without quoting the line, which may hold a secret."""
    number = error.rpartition("at line ")[2].partition(",")[0]
    lines = path.read_text("utf-8-sig").split("\n")
    line = lines[int(number) - 1] if number.isdigit() else lines[-1]
    if any(mark in line for mark in "“”‘’＝，：［］\u00a0\u3000"):
        return "; that line has a curly quote, a full-width sign or a special space, so type the plain one"
    if "\\" in line:
        return "; write a path that has backslashes in 'single quotes'"
    if "Invalid value" in error or "Expected newline" in error:
        return '; text and times need quotes, as in "high" or "5m", and true and false are lower case'
    return ""


def beside(config: Path | None, path: str | Path) -> Path:
    """Relative paths are relative to the config file."""
    return (config or default_config()).parent / os.path.expanduser(path)


def state_dir(given: ConfigPath = None) -> Path:
    """The state folder alone, without checking the rest of the file."""
    path = config_file(given)
    server = read_toml(path).get("server") if path else None
    folder = server.get("state_dir") if isinstance(server, dict) else None
    return beside(path, folder) if isinstance(folder, str) else default_state_dir()


def shipped(name: str) -> Path:
    """`templates` or `config.toml`: inside the package in a wheel, at the root in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).exists() else package.parent.parent / name
