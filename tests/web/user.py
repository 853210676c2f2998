"""What a person does in Chromium."""

from support.world import until

READY = "body[data-now]:not([inert])"
# The page disables what has just moved. So the check and the click are one step, with no news between.
_CLICK = """async (control) => {
    while (control.isConnected && control.disabled) await new Promise(requestAnimationFrame)
    if (!control.isConnected) return false
    control.click()
    return true
}"""


def card(page, request):
    return page.locator(f"#card-{request.code}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def click(control):
    async def landed():
        await control.hover()  # It must be in the pointer's reach.
        return await control.evaluate(_CLICK)

    await until(landed)


async def press(within, name):
    """Clicks a button. If that sends a form, this ends once the page has the answer."""
    await click(control := button(within, name))
    await control.page.locator("[aria-busy]").wait_for(state="detached")


async def pick(page, *requests):
    for request in requests:
        await click(card(page, request).get_by_role("checkbox"))


async def go(page, name):
    async with page.expect_navigation():
        await page.get_by_role("link", name=name).first.click()


async def visit(page, url):
    """A sign-in link or a bookmark, which leads on to a page of the session."""
    await page.goto(url, wait_until="commit")
    await page.locator(READY).wait_for()
