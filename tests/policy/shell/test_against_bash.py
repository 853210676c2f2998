"""Generated lines run in real bash, in a scratch folder, with nothing on PATH but stubs that keep a log."""

import os
import random
import shutil
import subprocess

import pytest

BASH = shutil.which("bash")
ROUNDS = int(os.environ.get("BASH_ROUNDS", "12000"))
STUB = '#!/bin/sh\nIFS="\x1f"\nprintf "%s\\036" "${{0##*/}}\x1f$*" >> "{log}"\n'

COMMANDS = ["ok", "ok a", "tool sub", "tool sub a", "ok 'a b'", 'ok "a"']
JOINS = [";", " && ", " || ", " | ", "\n", " ", " ", ""]
PIECES = [
    *(
        "bad",
        " bad",
        ";bad",
        "\nbad",
        "tool other",
        "a",
        "-5",
        "2",
        "=",
        "==",
        "=~",
        "x=1",
        "é",
        ",",
        "..",
        ":",
    ),
    *(
        " ",
        "\t",
        "\n",
        "\r",
        "\x0b",
        "\x0c",
        "\u00a0",
        "\u2028",
        "\ufeff",
        "\\",
        "\\\n",
        "\\ ",
        "\\\\",
        "\\\r\n",
    ),
    *(
        "'",
        '"',
        "''",
        '""',
        "\\'",
        '\\"',
        "`",
        "$",
        "$'",
        '$"',
        "$(",
        "${",
        "$((",
        "$[",
        "$x",
        "#",
        " #",
        "!",
    ),
    *(
        "(",
        ")",
        "{",
        "}",
        "{ ",
        "; }",
        "[",
        "]",
        "[[ ",
        " ]]",
        "*",
        "?",
        "~",
        "&",
        "|",
        ";",
        ";;",
        "|&",
        "@",
        "%",
    ),
    *(
        ">",
        "<",
        ">>",
        ">&",
        "&>",
        "<(",
        "<<",
        "<<<",
        " 2>&1",
        ">&2",
        ">&-",
        " >/dev/null ",
        " 2>/dev/null ",
        " >out",
    ),
    *(
        "$(bad)",
        "`bad`",
        "'$(bad)'",
        '"$(bad)"',
        "\\$(bad)",
        "if ",
        "; then ",
        "; fi",
        "time ",
        "<<E\n",
        "\nE\n",
    ),
]


def lines(rng):
    for _ in range(ROUNDS):
        line = rng.choice(COMMANDS)
        for _ in range(rng.randint(0, 2)):
            line += rng.choice(JOINS) + rng.choice(COMMANDS)
        for _ in range(rng.randint(1, 4)):
            at = rng.choice([len(line), len(line), rng.randint(0, len(line))])
            line = line[:at] + rng.choice(PIECES) + line[at:]
        yield line


@pytest.mark.programs("bash")
def test_an_allowed_line_starts_and_writes_only_what_the_rules_allow(build, tmp_path):
    stubs, folder, log = tmp_path / "stubs", tmp_path / "scratch", tmp_path / "log"
    stubs.mkdir()
    folder.mkdir()
    for name in ("ok", "tool", "bad"):
        (stubs / name).write_text(STUB.format(log=log))
        (stubs / name).chmod(0o700)

    def started(line):
        log.write_bytes(b"")
        script = f'command_not_found_handle() {{ bad "$@"; }}\n{line}'
        environment = {"PATH": str(stubs), "HOME": str(folder)}
        subprocess.run(
            [BASH, "--norc", "-c", script],
            cwd=folder,
            env=environment,
            input=b"",
            capture_output=True,
            timeout=20,
        )
        return [call.removesuffix("\x1f") for call in log.read_bytes().decode().split("\x1e")[:-1]]

    assert started("ok 'a b' $(bad); other") == ["bad", "ok\x1fa b", "bad\x1fother"]

    policy = build(rules=[{"commands": ["ok", "tool sub"], "policy": "auto_approve"}])
    ran = 0
    for line in dict.fromkeys(lines(random.Random(5))):
        verdict = policy.run(line, folder)
        if verdict.action == "allow":
            judged = {"\x1f".join(part.words).removesuffix("\x1f") for part in verdict.parts}
            for call in started(line):
                assert f"{call}\x1f".startswith(("ok\x1f", "tool\x1fsub\x1f")), line
                assert call in judged, line
                ran += 1
            assert not os.listdir(folder), line
    assert ran > ROUNDS / 20
