"""`nodgate web`: a one-time link to the panel."""

from typing import Annotated

import typer

from nodgate.cli.common import Config, Json, call, print_json
from nodgate.cli.wording import words

app = typer.Typer()


@app.command()
def web(
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")] = True,
    qr: Annotated[bool, typer.Option("--qr", help="Draw the link for a phone, and open nothing.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Print and open a link that signs one browser in to the web panel."""
    from nodgate.client import address
    from nodgate.config import locate
    from nodgate.protocol.panel import SignInLink

    link = call(config, "sign_in_link", SignInLink)
    base = link.public_url or address.find(None, None, config, locate.OPERATOR_TOKEN_FILE).url
    url = f"{base}/sign-in#{link.code}"
    if as_json:
        print_json({"url": url, "expires_at": link.expires_at})
        return
    print(url, flush=True)
    typer.echo(words("web.once"), err=True)
    if qr:
        import segno

        segno.make(url).terminal(compact=True)
    elif browser:
        _open(url)


def _open(url: str) -> None:
    """By way of a private file, since other users of the machine can read a browser's command line."""
    import html
    import webbrowser

    import platformdirs

    from nodgate.config.state import write_private

    page = platformdirs.user_cache_path("nodgate", appauthor=False, ensure_exists=True) / "sign-in.html"
    write_private(page, f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    webbrowser.open(page.as_uri())
