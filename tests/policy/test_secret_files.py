import pytest


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", lambda path: {"file_path": path, "content": "A=b"}),
        ("apply_patch", lambda path: {"command": f"*** Begin Patch\n*** Add File: {path}\n+A=b"}),
        ("Bash", lambda path: {"command": f"apply_patch <<'E'\n*** Add File: {path}\n+A=b\nE"}),
        ("Bash", lambda path: {"command": f"cat > {path} <<E\nA=b\nE"}),
        ("Bash", lambda path: {"command": f"echo A=b >> $ROOT/{path}"}),
        ("Bash", lambda path: {"command": f"echo A=b | sudo tee -a {path}"}),
        ("Bash", lambda path: {"command": f"bash -c 'sed -i s/a/b/ {path}'"}),
        ("vault.put", lambda path: {"filename": path}),
        ("edit", lambda path: {"filePath": "C:\\code\\" + path.replace("/", "\\")}),
        ("upload", lambda path: {"uri": f"file:///srv/{path}"}),
    ],
)
def test_a_secret_file_is_known_without_any_preset(build, workspace, tool, arguments):
    policy = build(not_secret="**/certs/*.pem")
    paths = [".env", "app/.env.local", "a.pem", "certs/a.pem", ".env.example", "app.py"]
    assert [p for p in paths if policy.call(tool, workspace, **arguments(p)).secret_file] == paths[:3]
    assert policy.call(tool, None, **arguments(".env")).secret_file


def test_a_mention_is_not_a_file(build, workspace):
    assert not build().call("Write", workspace, file_path=".gitignore", file_text=".env").secret_file
    assert not build().run("ls .env; echo .env >> .gitignore", workspace).secret_file
