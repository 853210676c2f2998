"""Enrolling one's own authenticator."""

import segno
from markupsafe import Markup

from nodgate.protocol.accounts import Enrolment
from nodgate.web.visit import Done, Fields, Visit


async def page(visit: Visit, query: Fields) -> str:
    return await visit.page("authenticator.html", own=await visit.do("authenticator"))


async def begin(visit: Visit, form: Fields) -> Done:
    enrolment: Enrolment = await visit.do("begin_enrolment", otp=form.get("otp"))
    # Inline, since the content security policy admits no data URL.
    qr = segno.make(enrolment.uri).svg_inline(scale=5, light="#fff")
    return Done(preview=visit.draw("enrolment.html", qr=Markup(qr), key=Markup.escape(enrolment.secret)))


async def confirm(visit: Visit, form: Fields) -> Done:
    await visit.do("confirm_enrolment", otp=form.get("otp"))
    return Done(visit.w("done.confirm_enrolment"), card_page="authenticator")
