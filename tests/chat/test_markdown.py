"""Markdown, as a CommonMark parser reads it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from nodgate.cards import escape
from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, code
from nodgate.chat.markdown import BACKTICK, render
from nodgate.chat.platform import Message

SIGNS = ["`", "```", "\\", "\n", "\n\n", " ", "*", "_", "# ", "> ", "~~~", "<@1>", "[a](b)", "&lt;", "x"]
hostile = st.lists(st.sampled_from(SIGNS), max_size=8).map(lambda signs: escape.visible("".join(signs) + "."))


def read(markdown):
    """What is shown as code, and what as words. Anything else is a fault."""
    codes, words = [], ""
    for block in MarkdownIt().parse(markdown):
        for token in block.children or [block]:
            if token.type in ("fence", "code_inline"):
                codes.append(token.content.removesuffix("\n").replace(BACKTICK, "`"))
            else:
                assert token.type in ("text", "softbreak", "paragraph_open", "paragraph_close")
                words += token.content
    return codes, words.replace(" ", "")


@settings(max_examples=150)
@given(hostile, hostile, st.sampled_from(["command", "path", "diff", "text", "fields"]))
def test_others_text_stays_in_code_and_reads_back(first, second, style):
    label = Text(f"{code(first)} and {code(second)}{code(first)}")
    message = Message([Text(f"Says: {code(first)}!"), Block(label, style, second), Text("end")])
    codes, words = read(render(message))
    assert codes == [first, first, second + first, second]
    assert words == f"Says:!and{':' * (style == 'path')}end"


@pytest.mark.parametrize(
    "words", ["*a* _b_ `c` ~~d~~", "# a", "> a", "- a", "a\n===", "[a](b) <b> &lt;", "a\\"]
)
def test_our_own_words_make_no_markup(words):
    assert read(render(Message([Text(words + code("x"))]))) == (["x"], "".join(words.split()))


@pytest.mark.parametrize(
    ("part", "written"),
    [
        (Block(Text(), "command", "echo `id` ```"), "```bash\necho `id` ‵‵‵\n```"),
        (Block(Text("file_path"), "path", "a`b"), "file\\_path: `a‵b`"),
        (Text("See https://a.example/b_c."), "See <https://a.example/b_c>."),
        (Text(f"https://a.example/{code('@here')}"), "<https://a.example/>`@here`"),
        (Text(f"https://{code('x')}"), "https\\://`x`"),
        (Text("@here :smile: ||a||"), "\\@here \\:smile: \\|\\|a\\|\\|"),
    ],
)
def test_what_is_written(part, written):
    assert render(Message([part])) == written
