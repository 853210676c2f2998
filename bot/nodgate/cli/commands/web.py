"""`nodgate web`: a one-time link to the panel."""

import click

from nodgate.cli import credentials
from nodgate.cli.common import call
from nodgate.cli.options import Command, json_option
from nodgate.cli.wording import words
from nodgate.protocol.panel import SignInLink


@click.command(cls=Command)
@click.option("--open/--no-open", "browser", default=True, help="Open the link in a browser.")
@click.option("--qr", is_flag=True, help="Draw the link for a phone, and open nothing.")
@json_option
def web(browser: bool, qr: bool, as_json: bool) -> None:
    """Print and open a link that signs one browser in to the web panel."""
    url = credentials.print_link(call("sign_in_link", SignInLink), as_json)
    if as_json:
        return
    click.echo(words("web.once"), err=True)
    if qr:
        credentials.print_qr(url)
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
