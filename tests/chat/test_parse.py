import pytest

from nodgate.chat import parse


@pytest.mark.parametrize(
    ("typed", "codes", "comment"),
    [
        ("/approve k7m2qx", ["k7m2qx"], None),
        ("/Approve   #K7M2QX  ", ["k7m2qx"], None),
        ("／ａｐｐｒｏｖｅ\u3000＃ｋ７ｍ２ｑｘ", ["k7m2qx"], None),
        ("/Approve k7m2qx Looks good\nto me", ["k7m2qx"], "Looks good\nto me"),
        ("/approve#k7m2qx", ["k7m2qx"], None),
        ("/approve # k7m2qx", ["k7m2qx"], None),
        ("/approve k7m2qx可以，去吧！", ["k7m2qx"], "可以，去吧！"),
        ("/approve k7m2qx，没问题", ["k7m2qx"], "没问题"),
        ("/approve k7m2qx, a2b3c4、d5e6f7 thanks", ["k7m2qx", "a2b3c4", "d5e6f7"], "thanks"),
        ("/approve thanks", [], "thanks"),
        ("/approve k7m2qxx", [], "k7m2qxx"),
    ],
)
def test_commands_are_read_as_phones_type_them(typed, codes, comment):
    command = parse.command(typed)
    found, rest = parse.codes(command.rest)
    assert (command.name, found, parse.comment(rest)) == ("approve", codes, comment)
