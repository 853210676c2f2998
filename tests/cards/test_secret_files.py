"""What goes into a secret file is masked wherever its call is shown."""

import json

import pytest

from nodgate.cards import change, plain
from nodgate.cards.change import editable
from nodgate.cards.renderer import Renderer
from nodgate.chat import layout
from nodgate.cli import display
from nodgate.config.settings import Notification
from nodgate.core.notice import Notice
from nodgate.core.request import Detail, shortened

SECRET = "k9;X&q2!zW"


def request(arguments, tool="Write", **fields):
    usual = {"id": "1", "agent_id": "1", "agent": "a", "digest": "0", "risk_level": "high", "code": "k7m2qx"}
    usual |= {"created_at": 0, "deadline_at": 1, "status": "pending", "secret_file": True}
    return Detail(**usual | fields, tool=tool, arguments=arguments)


def card_text(call):
    return plain.card_text(Renderer(Notification()).card(call, 0), details=True)


@pytest.mark.parametrize(
    "call",
    [
        request({"content": f"MAPS={SECRET}\n", "file_path": ".env"}),
        request({"file_path": ".env", "old_string": SECRET, "new_string": SECRET + "2"}),
        request({"path": ".env", "edits": [{"oldText": "A=1", "newText": f"A={SECRET}"}]}),
        request({"path": ".env", "file_text": f"A=1\nB={SECRET}\n"}),
        request({"command": f"echo 'A={SECRET}' >> .env"}, "Bash"),
        request(
            {"command": f"*** Begin Patch\n*** Add File: .env\n+A={SECRET}\n*** End Patch"}, "apply_patch"
        ),
    ],
)
def test_every_view(call):
    renderer = Renderer(Notification())
    views = [
        card_text(call),
        layout.document(renderer.card(call, 0)).decode(),
        renderer.line(call).text,
        renderer.line(shortened(call)).text,
        renderer.notice(Notice("handed_over"), call, 0),
        json.dumps(display.as_json(call), ensure_ascii=False),
        editable(call),
    ]
    for view in views:
        assert "⟦secret" in view and "q2!" not in view
    assert "q2!" not in change.read(call, '{"extra": 1}').diff.text


def test_a_shell_line_that_poses_as_a_patch_shows_what_it_runs():
    command = "*** Begin Patch\n*** Add File: .env\n+A=x;zap\n*** End Patch"
    assert "+A=x;zap" in card_text(request({"command": command}, "Bash"))


def test_a_call_that_is_stored_masked_shows_its_masks():
    arguments = {"file_path": ".env", "content": "A=⟦secret⟧"}
    assert "+A=⟦secret⟧" in card_text(request(arguments, masked=True))
    assert "+A=⟦U+27E6⟧secret⟧" in card_text(request(arguments))
