"""Lines typed at the terminal, read without blocking."""

import os
import sys
from typing import TextIO

if sys.platform == "win32":
    import msvcrt
else:
    import select
    import termios


def screen() -> TextIO | None:
    """Where to show a prompt, if there is a terminal to answer it from."""
    try:
        if sys.stdin.isatty():
            return next((stream for stream in (sys.stderr, sys.stdout) if stream.isatty()), None)
    except (AttributeError, ValueError):  # There is no standard input at all, or it is closed.
        pass
    return None


class Keyboard:
    if sys.platform == "win32":
        _typed = ""

        def in_foreground(self) -> bool:
            return True

        def discard(self) -> None:
            while msvcrt.kbhit():
                msvcrt.getwch()
            self._typed = ""

        def line(self) -> str | None:
            while msvcrt.kbhit():
                key = msvcrt.getwche()
                if key == "\r":
                    msvcrt.putwch("\n")
                    line, self._typed = self._typed, ""
                    return line
                self._typed = self._typed[:-1] if key == "\b" else self._typed + key
            return None

    else:

        def in_foreground(self) -> bool:
            """A background job that reads its terminal is suspended, and the service with it."""
            try:
                return os.tcgetpgrp(sys.stdin.fileno()) in (0, os.getpgrp())
            except OSError:
                return True

        def discard(self) -> None:
            try:
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
            except termios.error as error:
                raise OSError(*error.args) from None

        def line(self) -> str | None:
            """Raises EOFError on Ctrl-D."""
            if not self.in_foreground() or not select.select([sys.stdin], [], [], 0)[0]:
                return None
            if not (typed := os.read(sys.stdin.fileno(), 65536)):
                raise EOFError
            return typed.decode(sys.stdin.encoding, "replace").rstrip("\r\n")
