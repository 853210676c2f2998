"""An agent's first documents, from a preset."""

import jinja2

from nodgate.config import locate
from nodgate.config.settings import Notification
from nodgate.core.identity import FILE_NAMES, DocumentName
from nodgate.errors import ConfigError
from nodgate.protocol.identity import InitIdentity


def render(settings: Notification, wanted: InitIdentity, agent_name: str) -> dict[DocumentName, str]:
    roots = [root for root in (settings.template_dir, locate.shipped("templates")) if root]
    folders = [root / "identity" / settings.language for root in roots]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    variables = {
        **locate.read_toml(folders[-1] / "presets.toml")[wanted.preset or "professional"],
        "preset": wanted.preset,
        "name": wanted.name or agent_name,
        "emoji": wanted.emoji,
        "scenarios": wanted.scenarios,
        "style": wanted.style,
    }
    texts = {}
    for document, file_name in FILE_NAMES.items():
        try:
            texts[document] = environment.get_template(f"{file_name}.j2").render(variables)
        except (jinja2.TemplateError, UnicodeDecodeError) as error:
            raise ConfigError(folders[0] / f"{file_name}.j2", [str(error)]) from None
    return texts
