"""Passwords that a program which is not known takes by position, as in `tool login alice PASSWORD`."""

import re
from collections.abc import Iterator

from nodgate.disk.secrets import names, values
from nodgate.disk.secrets.values import Span
from nodgate.text.secrets.shell import Word

# Both cases, a digit, and a symbol that no name has. It may follow an option's letter or a user.
_PLAINLY = re.compile(
    r"(?:-[a-z]|[\w.\\/-]++:)?+((?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=[^@]*[!#$%^&]|.*[!#$%^&]$)"
    r"\w[\w!#$%^&*@+?~-]{7,63}?)(?:@[a-z\d][\w.:/-]*+)?",
    re.ASCII,
)
# Unlike `Repo#12`, `Outer$Inner` or `Q3%20Report`.
_NAME = r"(?:[A-Za-z][a-z]++|[\d_-])++"
_TARGET = re.compile(rf"{_NAME}[#$]{_NAME}|.*%20.*")
HINT = re.compile(
    r"pass|pw|token|secret|auth|api.?key|log.?[io]n|sign.?(?:in|up)|register|unlock|"
    r"(?:add|create|new).{0,7}(?:user|account|admin)|(?:user|account|admin)s?.?(?:add|create|new)|\w[!#$%^&]"
)
"""Is found in any line that has such a password, or one of the actions below."""

# On the words of the program's name and of its subcommands, joined by spaces.
_CHANGE = "(?:re)?set|change|update|new|add|create|save|store|hash|check|verify"
_PASSWORD = r"(?:passw(?:or)?d|passphrase|pass|pwd?)"
_SETS_PASSWORD = re.compile(
    rf"\b(?:(?:{_CHANGE}) ?(?:\w+ )?{_PASSWORD}|{_PASSWORD} ?(?:{_CHANGE}))$| passwd$"
)
_LOGS_IN = re.compile(r" (?:log ?[io]n|sign ?in|authenticate)$")
_ADDS_USER = re.compile(
    r"(?:(?:add|create|new) ?(?:super ?)?(?:user|account|admin)|(?:user|account|admin)s? ?(?:add|create|new)|"
    r"register|sign ?up)$"
)
_TAKES_SECRET = re.compile(
    r"(?:passw(?:or)?d|passphrase|log[io]n|\bauth|unlock|(?:auth|api) ?(?:token|key)|"
    rf" token|(?:{_CHANGE}) ?(?:token|secret)|(?:token|secret)s? (?:set|add|save))$"
)
_GROUP = re.compile(
    rf"(?:{_CHANGE}|users?|accounts?|admin|auth|config|cli|db|database|registry|server|security|remote|api|app|"
    r"tokens?|secrets?|vault|wallet|wifi|client)"
)
_SUBCOMMAND = re.compile(r"[a-z][A-Za-z:_.-]{1,39}")
_STARTS_ANOTHER = re.compile(
    r"python[\d.]*|node|php|ruby|perl|java|dotnet|(?:ba|z)?sh|-m|-jar|uv|poetry|bundle|run|exec"
)
# Their operands are files, patterns or things to run, whatever they are called.
_TAKES_NAMES = re.compile(
    r"r?m(?:dir)?|mv|s?cp|ln|ls|cd|cat|head|tail|less|wc|diff|touch|mkdir|tee|shred|unlink|truncate|ch(?:mod|own|grp)|"
    r"tar|zip|rsync|[ef]?grep|rg|ag|find|fd|sed|awk|echo|printf|man|which|git|make|just|task|rake|gradlew?|mvnw?|"
    r"pytest|jest|p?kill(?:all)?|xargs|ssh|su|watch|nice|timeout|service|dropdb|for"
)
_USER = re.compile(r"[A-Za-z][\w.-]*+(?:@[\w.-]++)?")
_OPTION = re.compile(r"-[\w-]*+|--?[A-Za-z][a-z-]*+=.*")
# A switch, a setting, an address, a name with parts, a version, a glob, or what a variable is part of.
_OWN_SYNTAX = re.compile(
    r"[+/@][\w:.-]++|(?:[a-z_.-]{3,}+|[A-Z_]{3,}+|\d)=.++|[\w.+-]++@[\w-]++(?:\.[a-z]++)++|"
    r"[a-z\d_.-]++(?:[:/][a-z\d_.-]++)++|[\w-]++\.[a-z]{1,5}|v?[\d.]++|[a-z\d_./*?-]*\*[a-z_./-]*+|.*\0.*"
)
_PICKS = re.compile(
    r"revoke|delete|destroy|remove|rm|get|show|list|lookup|switch|use|renew|(?:dis|en)able|generic|tls"
)
# Their first operand says which one.
_NAMES_FIRST = re.compile(r"secret|create token|force unlock")
_MOST_SUBCOMMANDS = 4


def _action(operands: list[Word]) -> tuple[str, int]:
    """What the command does, if it may take a secret, and where the rest starts."""
    said, found = " ".join(names.words(re.sub(r"\.\w+$", "", operands[0].program))), ("", len(operands))
    for at, word in enumerate([*operands[1:][:_MOST_SUBCOMMANDS], None], 1):
        if is_action := any(
            kind.search(said) for kind in (_SETS_PASSWORD, _LOGS_IN, _ADDS_USER, _TAKES_SECRET)
        ):
            found = said, at
        # In `restart login web`, it is only a name.
        may_go_on = is_action or at == 1 or _GROUP.fullmatch(said.rpartition(" ")[2])
        if not (word and may_go_on and _SUBCOMMAND.fullmatch(word.text)):
            break
        said = " ".join([said, *names.words(word.text)])
    return found


def _operands(words: list[Word]) -> Iterator[Word]:
    """What follows an option is likely its value."""
    for word, before in zip(words, ["", *(word.text for word in words)], strict=False):
        is_value = _OPTION.fullmatch(before) and before != "--" and "=" not in before
        if not _OPTION.fullmatch(word.text) and (not is_value or _LOGS_IN.search(f" {word.text}")):
            yield word


def _is_unlike_a_name(text: str) -> bool:
    if values.looks_generated(text) or re.search(r"[^\w ,.:/=@-]", text, re.ASCII):
        return True
    is_mixed = len(text) >= 8 and not (text.islower() or text.isupper()) and bool(re.search(r"\d", text))
    return is_mixed or (len(names.words(text)) > 3 and " " not in text and not values.is_name(text))


def spans(words: list[Word]) -> Iterator[Span]:
    """The first word is the program."""
    while words[1:] and _STARTS_ANOTHER.fullmatch(words[0].program):
        words = words[1:]
    if words[0].text[:1] == "-" or _TAKES_NAMES.fullmatch(words[0].program):
        return
    for word in words[1:]:
        found = len(word.text) < 200 and _PLAINLY.fullmatch(word.text)
        if found and not _TARGET.fullmatch(found[1]):
            yield from word.locate(values.spans(found[1], found.start(1)))
    action, start = _action(operands := list(_operands(words)))
    operands = operands[start:]
    if not operands or any(map(_PICKS.fullmatch, names.words(operands[0].text[:40])[:1])):
        return
    # After a host would come a user.
    user = operands[0].text if len(operands) == 2 else ""
    has_user = _USER.fullmatch(user) and ("@" in user or not values.is_host(user))
    for at, word in enumerate(operands):
        if _OWN_SYNTAX.fullmatch(text := word.text) and not values.is_token(text):
            continue
        if _ADDS_USER.search(action):  # After the user may come a role, or a person's name.
            is_secret = at > 0 and _is_unlike_a_name(text) and " " not in text
        elif at == 0 and _NAMES_FIRST.search(action):
            is_secret = values.is_token(text)
        elif has_user and (_SETS_PASSWORD.search(action) or _LOGS_IN.search(action)):
            is_secret = at == 1
        else:
            is_secret = _is_unlike_a_name(text)
        if is_secret and not (action.endswith("unlock") and re.fullmatch(r"[\da-f-]++", text)):
            yield from word.locate(values.spans(text, 0))
