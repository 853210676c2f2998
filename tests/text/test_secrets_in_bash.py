"""No mask hides a command that bash runs. The lines call only programs that do not exist."""

import random
import shutil
import subprocess

import pytest

from nodgate.text.secrets import MASK, mask

BASH = shutil.which("bash")
pytestmark = pytest.mark.skipif(not BASH, reason="needs bash")

# No pattern takes `zap1` for a command, so only the reading of the line keeps it in sight.
DRESSED = [
    "PASSWORD='zap1 now'; command -p $PASSWORD",
    "PASSWORD='zap1 now'; v=PASSWORD; ${!v}",
    "PASSWORD='zap1 now'; TOKEN= $PASSWORD",
    "echo 'API_KEY=abc123 zap1 now' > .env; . ./.en[v]",
    "PASSWORD='x;zap1'; eval \"$PASSWORD\"",
    "PASSWORD='zap1 now'; $PASSWORD",
    "PASSWORD=zap1; $PASSWORD",
    "PASSWORD=zap1; X=$PASSWORD; $X",
    "PASSWORD='x;zap1'; bash -c \"$PASSWORD\"",
    "PASSWORD='x;zap1'; echo \"$PASSWORD\" | bash",
    "PASSWORD='x;zap1'; bash <<< \"$PASSWORD\"",
    "PASSWORD='x;zap1'; . <(echo \"$PASSWORD\")",
    "PASSWORD='x;zap1'; N=PASSWORD; eval \"${!N}\"",
    "PASSWORD='x;zap1'; trap \"$PASSWORD\" EXIT",
    "PASSWORD='a[$(zap1)]'; ((PASSWORD))",
    "PASSWORD='a[$(zap1)]'; [[ PASSWORD -eq 1 ]]",
    "PASSWORD='a[$(zap1)]'; declare -i n=PASSWORD",
    "PASSWORD='$(zap1)'; : \"${PASSWORD@P}\"",
    "PASSWORD='x;zap1' bash -c 'eval $PASSWORD'",
    "set -- --password 'x;zap1'; eval \"$2\"",
    "f() { bash -c \"$2\"; }; f --password 'x;zap1'",
    "for x in --password 'x;zap1'; do bash -c \"$x\"; done",
    "eval PASSWORD='x;zap1'",
    "e=eval; $e PASSWORD='x;zap1'",
    "bash -c 'PASSWORD=x;zap1'",
    'bash -c "curl -u me:x;zap1"',
    "bash -c 'echo https://me:x;zap1;y@a.example'",
    "echo 'PASSWORD=x;zap1' | bash",
    "echo 'PASSWORD=x;zap1' | { bash; }",
    "{ echo 'PASSWORD=x;zap1'; } | bash",
    "(echo 'PASSWORD=x;zap1') | bash",
    "echo 'PASSWORD=x;zap1' > f; bash f",
    "echo 'PASSWORD=x;zap1' > f; . ./f",
    "bash -c \"$(echo 'PASSWORD=x;zap1')\"",
    "X='PASSWORD=x;zap1'; bash -c \"$X\"",
    "bash <<'E'\nPASSWORD=x;zap1\nE",
    "bash <(echo 'PASSWORD=x;zap1')",
    ": <<E\nPASSWORD='x$(zap1)'\nE",
    "echo 'PASSWORD=';zap1;echo''",
    "echo '\nPASSWORD=';zap1;x='\n'",
    "# it's\nPASSWORD=x;zap1;#'",
    'PASSWORD="x$(zap1)" TOKEN=y`zap2`',
    "PASSWORD=$'\\'';zap1;x=$'\\''",
    "PASSWORD=x\\\\;zap1",
    "true --password x&zap1",
    "true --password x<(zap1)",
    ": ${x:-'}'} PASSWORD=x;zap1;: \\'",
    "((1<<2))\nPASSWORD=x;zap1\n2",
    ': "$(case x in x) PASSWORD=x;zap1;; esac)"',
]
PIECES = [
    *(
        "PASSWORD=",
        "PASSWORD=",
        " TOKEN='",
        ' API_KEY="',
        ": --password ",
        " mysql -p",
        "https://me:",
        "@a.example",
    ),
    *(
        "eval ",
        "bash -c ",
        "echo ",
        "|bash",
        "$PASSWORD",
        "<<E\n",
        "<<'E'\n",
        "\nE\n",
        "$(",
        "${x:-",
        "$'",
        " #",
    ),
    *("§", ";§", ";§;", "x", "ab12", "'", "'", '"', '"', *" \n;|&`()\\{},"),
]


@pytest.fixture
def ran(tmp_path):
    (tmp_path / "bash").symlink_to(BASH)
    (tmp_path / "rc").write_text(f'command_not_found_handle() {{ echo "$1" >> {tmp_path}/log; }}\n')

    def run(line):
        (log := tmp_path / "log").write_text("")
        environment = {"PATH": str(tmp_path), "BASH_ENV": str(tmp_path / "rc")}
        subprocess.run([BASH, "-c", line], env=environment, cwd=tmp_path, input=b"", capture_output=True)
        return {name for name in log.read_text().split("\n") if name.startswith("zap") and name.isalnum()}

    return run


@pytest.mark.parametrize("line", DRESSED)
def test_a_payload_dressed_as_a_secret_shows(ran, line):
    assert (names := ran(line))
    assert all(name in mask(line, "command") for name in names)


def test_generated_lines(ran):
    r, hiding = random.Random(0), 0
    for _ in range(8000):
        pieces = r.choices(PIECES, k=r.randint(3, 10))
        line = "".join(piece.replace("§", f"zap{n}") for n, piece in enumerate(pieces))
        shown = mask(line, "command")
        if MASK in shown and shown.count("zap") < line.count("zap"):
            hiding += 1
            assert all(name[:4] in shown for name in ran(line)), (line, shown)
    assert hiding > 100
