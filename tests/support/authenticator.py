"""An authenticator app, written from RFC 6238 so that it checks the service's library."""

import base64
import hmac

from nodgate.protocol.accounts import Enrolment
from nodgate.protocol.wire import Nothing


def code_at(secret, milliseconds):
    mac = hmac.digest(base64.b32decode(secret), (milliseconds // 30_000).to_bytes(8), "sha1")
    start = mac[-1] & 15
    return f"{(int.from_bytes(mac[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"


class App:
    def __init__(self, world, secret):
        self.world, self.secret = world, secret

    def code(self, steps=0):
        return code_at(self.secret, self.world.clock() + steps * 30_000)

    def fresh(self):
        """Moves the clock on to a code that has not been used."""
        self.world.clock.offset += 30_000
        return self.code()

    def wrong(self):
        near = {self.code(steps) for steps in range(-2, 4)}
        return next(code for digit in "0123456" if (code := digit * 6) not in near)


async def enrol(world, name):
    app = App(world, (await world.handed_over("begin_enrolment", Enrolment, name)).secret)
    await world.operator.call("confirm_enrolment", Nothing, name=name, otp=app.code())
    return app
