"""Which of the values that a card would mask are real secrets.

A needless mask costs little, but a needless alarm costs a card. So placeholders, examples, wording and the
passwords of development set-ups are left out.
"""

import re
from binascii import a2b_base64
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from nodgate.disk import Disk
from nodgate.disk.secrets import KEYWORDS, assignments, is_settings, names, tokens, urls, values
from nodgate.disk.secrets.names import Secrecy

# Here only an issued token counts.
_SAMPLES = re.compile(
    r"/(?:[\w.-]*[._-])?(?:tests?|testing|e2e|cypress|(?:test)?fixtures?|test[_-]?(?:data|res\w+)|mocks?|"
    r"(?:ex|s)amples?|vendor|third.party)_*/|/spec/|/docs?/.*\.(?:mdx?|rst|adoc|html|txt)$|"
    r"(?:[/._-](?:tests?|spec|stories)[._-](?!json|ya?ml|prop)|[._-](?:(?:ex|s)ample|template|dist)\b)[^/]*$|"
    r"(?:[.-]lock(?:\.\w+)?|/conftest\.py|/phpunit\.xml|/(?:swagger|openapi|api-docs/\w+)\.(?:json|ya?ml))$",
    re.I,
)
# And here no password that a person chose.
_WORDING = re.compile(
    r"/(?:locales?|i18n|l10n|intl|lang(?:uage)?s?|messages|translations?|docs?|\.github)/|"
    r"(?:/messages\w*|/strings|[/._-][a-z]{2}[_-][A-Z]{2}|/(?!db|qa)[a-z]{2})\.\w+$|\.(?:mdx?|rst|adoc|html?)$"
)
_PLACEHOLDER = re.compile(
    r"your|example|sample|dummy|fake|mock|placeholder|change.?(?:me|this|it)|replace|insecure|redacted|masked|"
    r"xxxx|\*\*\*|\.\.\.|…|abcde|abc123|12345|(.)\1{5}|\\u\w{4}\\u|\\u\{|^<.*>$|a-z]|A-Za-z|0-9]|\[0-9",
    re.I,
)
# What stands for a value that is kept elsewhere, encrypted or hashed.
_REFERENCE = re.compile(
    r".*(?:\$\{[\w.]++(?:[}:(]|$)|\{\{.*\}\}|\{\{[ .]|<%=|\benv[.(\[]|ENV\[)|#?\{[A-Za-z][a-z_]++[.\[}]|"
    r"\$[a-z]++\.[A-Za-z.]++$|[a-z]++\.[a-z]{4,}+(?:\(\)|$)|"
    r"(?:ENC|EJ|SECRET)[(\[]|\[\{[a-z]++:|\\(?:033|e|x1b)\[|[a-z_/]++#[a-z_]++$|String!|"
    r"\$(?:\d[aby]?|argon2\w*)\$|(?:[A-Z]++(?:_[A-Z\d]++)++|[@_]++[\w.]+[@_]|[!*&@$:]++[a-z_-]++|"
    r"[a-z_.]++\([\w.'\"-]*+\))$"
)
_STOCK = re.compile(
    r"p[a@]ss(?:w[o0]r?d)?|pwd?|secret|token|key|api|admin|root|user|guest|test(?:ing)?|dev(?:elopment)?|"
    r"local|demo|default|my|some|new|very|super|strong|secure|here|app|db|database|postgres(?:ql)?|pg|sql|"
    r"maria|mongo|redis|rabbit(?:mq)?|minio|elastic|grafana|keycloak|wordpress|docker|android|hunter2|"
    r"1234?|[\W_]|(?<!\d)\d(?!\d)",
    re.I,
)
_IDENTIFIER = re.compile(r"(?:[a-z_.-][a-z\d_.:/#-]*+|[A-Z]?[a-z]++(?:[_.:/-]?[A-Za-z][a-z]++)*+)[,;)}]*+")
_ISSUED = re.compile(r"(?![\da-f]{8}-[\da-f]{4}-).*[A-Za-z\d]{9}")
_KEYWORD = re.compile(KEYWORDS, re.I)
# Keys that a web page or an app hands to everyone.
_PUBLIC = re.compile(r"public|publishable|anon|site.?key|search.?(?:api.?)?key|\bp(?:k|hc)[_.]", re.I)
_OF_GOOGLE_APPS = re.compile(r"firebase|authDomain|current_key|GOOGLE_APP_ID|maps\.google", re.I)
_NAME = re.compile(r"(?<![\w.-])([\w.-]++)(?:\W++(?:value|string|str|or|default))?\W*+$")
_WEBHOOK = re.compile(r"//hooks\.|\w/webhook")
_IN_A_SENTENCE = re.compile(r" [\w.]++(?: \w|\\n)")
_LOCAL_HOST = re.compile(r"@(?:[\w-]++(?!\.)|127\.0\.0\.1)")
# As in `mysql -pSECRET`, `sshpass -p SECRET` and `curl -u name:SECRET`. A variable or a port is none.
_LOGIN = re.compile(
    r"""(?:(?:mysql|mariadb)[\w-]*+ [^|&;\n]{0,200}?(?<= )-p|sshpass -p ?|"""
    r"""curl [^|&;\n]{0,200}?(?<= )-u [^\s:]++:)"""
    r"""["']?(?![\d:.]++\s)(\w[^\s"'`;$(){}]*+)(?![$({])"""
)
# PuTTY's, and a PEM key in base64.
_OTHER_KEY = re.compile(
    r"PuTTY-User-Key-File-\d: ssh|LS0tLS1CRUdJTi(?:BSU0EgUFJJVkFURS|BQUklWQVRFIEtFW|BFQyBQUklWQVRF)\w{40}"
)


def secrets(disk: Disk, path: str, text: str) -> Iterator[str]:
    """`path` starts at the project's folder."""
    for start, end in tokens.issued(text):
        disk.seconds_left()
        if _is_random(value := text[start:end]) and _ISSUED.match(value) and not _is_public(text, start):
            yield value
    if _SAMPLES.search(path) or "\0" in text:
        return
    yield from (text[start:end] for start, end in tokens.private_keys(text) if _is_random(text[start:end]))
    yield from _OTHER_KEY.findall(text)
    is_wording, in_source = bool(_WORDING.search(path)), bool(names.SOURCE_FILE.search(path))
    in_settings = is_settings(path)
    logins = () if is_wording else _LOGIN.findall(text)
    yield from (
        value for value in logins if _is_random(value) or _is_chosen(value, text, may_be_a_word=False)
    )
    named = chain(assignments.spans(text, in_source=in_source), assignments.defaults(text, in_shell=False))
    for start, end in chain(urls.spans(text), named):
        disk.seconds_left()
        value, secrecy = _decoded(text[start:end]), _secrecy(text, start, end)
        # In `${A:-b}` and `A::b`, the colon gives no value.
        if _is_public(text, start) or text.startswith((":-", ":?", ":+", "::"), start - 1):
            continue
        if in_source and text.startswith(":", start - 1) and not text.startswith("@", end):  # Minified code.
            continue
        if _is_random(value):
            least = Secrecy.SURE if is_wording else Secrecy.UNLESS_NAMED if in_settings else Secrecy.LIKELY
            yield from [text[start:end]] * (secrecy >= least)
        elif secrecy >= Secrecy.SURE and not is_wording and not _IN_A_SENTENCE.match(text, start - 1):
            may_be_a_word = in_settings and not in_source and not _LOCAL_HOST.match(text, end)
            yield from [text[start:end]] * _is_chosen(value, text, may_be_a_word)


def _secrecy(text: str, start: int, end: int) -> Secrecy:
    """By what stands before the value."""
    before = text[max(0, start - 120) : start]
    if "://" in before.rpartition(" ")[2] and (text.startswith("@", end) or _WEBHOOK.search(before)):
        return Secrecy.NONE if "sentry" in text[end : end + 40] else Secrecy.SURE
    name = found[1] if (found := _NAME.search(before)) else ""
    if name in ("Bearer", "Basic") or name.lower().rpartition(".")[2] == "secret":
        return Secrecy.SURE
    is_other = name.partition("-")[0] == "PW" or "hash" in name.lower()  # The first is Palau.
    return Secrecy.NONE if is_other else names.secrecy(name)


def _decoded(value: str) -> str:
    """Kubernetes and HTTP want base64, also for a placeholder."""
    with suppress(ValueError):
        if len(value) >= 8 and (plain := a2b_base64(value, strict_mode=True).decode("ascii")).isprintable():
            return plain
    return value


def _is_public(text: str, start: int) -> bool:
    near = text[max(0, start - 400) : start + 400]
    if "AIza" in text[max(0, start - 4) : start + 4] and _OF_GOOGLE_APPS.search(near):
        return True
    if "algolia: {" in near and "indexName" in near:  # A site's search box.
        return True
    return bool(
        _PUBLIC.search(text[max(0, start - 40) : start].rpartition("\n")[2] + text[start : start + 4])
    )


def _stands_in(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value) or _REFERENCE.match(value))


def _is_random(value: str) -> bool:
    """Unlike what a person types to look so, such as `a1b2c3d4`."""
    if len(value := value[:200]) < 16 or " " in value or _stands_in(value) or values.is_wordy(value):
        return False
    steps = sum(0 <= ord(b) - ord(a) <= 1 for gap in (1, 2) for a, b in zip(value, value[gap:], strict=False))
    return steps < 0.7 * len(value) and value.isascii() and not re.search("(?i)secret|token|test", value)


def _is_chosen(value: str, text: str, may_be_a_word: bool) -> bool:
    """Whether it reads as somebody's password."""
    if not 6 <= len(value) <= 200 or " " in value or _stands_in(value):
        return False
    if len(own := _STOCK.sub("", value)) < 3:
        return False
    if not _IDENTIFIER.fullmatch(value):
        return True
    if _KEYWORD.search(value) or not (may_be_a_word or len(names.words(value)) >= 4):
        return False
    # Unlike `shop_dev`, beside a user or a database called `shop`.
    others = (line for line in text.split("\n") if own in line and f":{value}@" not in line)
    return all(map(_KEYWORD.search, others))
