import tomllib

import pytest

from nodgate.config import load
from nodgate.disk import Disk, pack, unpack
from nodgate.errors import FileFactsNeeded


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path.resolve() / "code" / "shop"
    for name in ("src/app.py", "src/util.py", "tests/test_app.py", "README.md", ".env", ".env.example"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text\n")
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".gitignore").write_text("__pycache__/\n.env\n")
    return folder


@pytest.fixture
def build(tmp_path):
    """A policy from the inside of [security.approval], as TOML or as a table."""

    def build(text="", **more):
        approval = (tomllib.loads(text) if isinstance(text, str) else text) | more
        data = {"server": {"state_dir": "state"}, "security": {"approval": approval}}
        policy = load.parse(data, tmp_path.resolve() / "etc" / "config.toml").policy()
        policy.call = lambda tool, cwd=None, agent="a", **arguments: policy.judge(
            tool, arguments, agent=agent, cwd=cwd and str(cwd)
        )
        policy.run = lambda command, cwd=None, **others: policy.call("Bash", cwd, command=command, **others)
        return policy

    return build


@pytest.fixture(params=["service checks", "caller checks"])
def coding(build, workspace, request):
    """Each verdict must be the same whoever checks the files."""
    policy = build(presets=["coding"], workspaces=[str(workspace.parent)])
    judge = policy.judge

    def by_asking(*call, **about):
        disk, seen = Disk(), {}
        for _ in range(5):
            try:
                return judge(*call, **about, file_facts=seen)
            except FileFactsNeeded as look:
                seen |= unpack(pack(disk.answer_all(unpack(pack(look.questions)))))
        pytest.fail("Too many rounds of questions.")

    if request.param == "caller checks":
        policy.judge = by_asking
    return policy
