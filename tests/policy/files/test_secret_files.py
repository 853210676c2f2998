import json

import pytest

from support import repositories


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


SECRET = """serviceAccountKey.json shop-firebase-adminsdk-x1.json token.json id_rsa_deploy id_ed25519.bak
ci_rsa .cargo/credentials.toml .gem/credentials _netrc .s3cfg office.ovpn .vault_pass key.properties"""
ORDINARY = """token.py tokens.css design/token.json tokens.json abi/Token.json id_rsa.pub id_rsa_test.go
credentials.py serviceaccount.yaml secrets.py locales/en/auth.json test_rsa.py history.py"""


def test_secret_files_are_told_from_source_files(coding, workspace):
    names = [*SECRET.split(), *ORDINARY.split()]
    repositories.write(workspace, dict.fromkeys(names, '{"token": "#0055ff", "password": "Password"}'))
    assert [name for name in names if coding.run(f"cat {name}", workspace).action == "ask"] == SECRET.split()


@pytest.mark.parametrize(
    ("name", "text", "secret", "harmless"),
    [
        (".mcp.json", '{"env": {"API_TOKEN": "%s", "MAX_TOKENS": "4096"}}', "opensesame", "${API_TOKEN}"),
        (".cursor/mcp.json", '{"headers": {"Authorization": "Bearer %s"}}', "k3j4h5g6", "${KEY}"),
        (".vscode/mcp.json", '{"args": ["-y", "--api-key",\n "%s"]}', "opensesame", "${input:key}"),
        ("mcp.json", '{"args": ["run", "-e", "DB_PASSWORD%s", "db"]}', "=opensesame", ""),
        (".claude/settings.local.json", '{"env": {"DB": "postgres://%s/a"}}', "me:pw@db", "me@db:5432"),
        (".codex/config.toml", '[mcp_servers.a]\nurl = "https://a.example/?%s"', "api_key=k3j4h5g6", "v=2"),
        (".gemini/settings.json", '{"apiKey": "%s"}', "k3j4h5g6", "$KEY"),
        (".git/config", "url = https://%s/a.git", "x:k3j4h5g6@a.example", "sam@a.example"),
        (".git/logs/HEAD", "pull https://%s/a.git: Fast-forward", "x:k3j4h5g6@a.example", "a.example"),
        ("gradle.properties", "STORE_PASSWORD=%s\n", "opensesame", ""),
    ],
)
def test_a_search_asks_only_where_settings_hold_a_token(coding, workspace, name, text, secret, harmless):
    (workspace / ".env").unlink()
    repositories.write(workspace, {name: text % harmless})
    assert coding.run("grep -rn TOKEN .", workspace).action == "allow"
    repositories.write(workspace, {name: text % secret})
    verdict = coding.run("grep -rn TOKEN .", workspace)
    assert (verdict.action, verdict.entry) == ("ask", "coding.credentials")
    assert coding.run("grep -rn TOKEN src", workspace).action == "allow"


@pytest.mark.programs("git")
@pytest.mark.parametrize(
    "setting",
    [
        ("remote.origin.url", "https://x-access-token:k3j4h5g6@a.example/a.git"),
        ("remote.origin.pushurl", f"https://{'k3j4' * 10}@a.example/a.git"),
        ("remote.origin.url", "https://sam:$k3j4@a.example/a.git"),
        ("remote.origin.url", "https://sam:k3j4/h5@a.example/a.git"),
        ("url.https://me:k3j4h5g6@a.example/.insteadOf", "https://sam@a.example/"),
    ],
)
def test_git_prints_no_credential_in_a_url_unasked(coding, workspace, setting):
    lines = ["git remote -v", "git remote get-url --push origin", "git config --get remote.origin.url"]
    repositories.commit(workspace)
    repositories.git(workspace, "remote", "add", "origin", "https://sam@a.example/a.git")
    assert {coding.run(line, workspace).action for line in [*lines, "git reflog"]} == {"allow"}
    repositories.git(workspace, "config", *setting)
    assert "k3j4" in repositories.git(workspace, "remote", "-v")
    assert {coding.run(line, workspace).entry for line in lines} == {"coding.credentials"}
    assert coding.run("git remote; git status; git reflog", workspace).action == "allow"
    repositories.git(workspace, "commit", "--allow-empty", "-m", "pull https://me:k3j4h5g6@a.example")
    assert coding.run("git reflog", workspace).action == "ask"


@pytest.mark.programs("git")
def test_what_git_prints_is_unknown_once_the_line_has_changed_the_repository(build, workspace):
    repositories.commit(workspace)
    (workspace / "server.key").write_text("secret\n")
    rules = [{"commands": "git add", "policy": "auto_approve"}]
    policy = build(presets="coding", workspaces=str(workspace), rules=rules)
    assert policy.run("git diff --cached; git add . && git diff --cached --stat", workspace).action == "allow"
    assert policy.run("git add . && git diff --cached", workspace).action == "ask"


@pytest.mark.programs("git")
def test_git_prints_no_token_that_settings_held_before(coding, workspace):
    lines = ["git diff", "git log -p", "git show", "git grep KEY HEAD", "git show HEAD:a/auth.json"]
    repositories.commit(workspace, {"a/auth.json": '{"API_KEY": "${A}"}\n'})
    repositories.write(workspace, {"a/auth.json": '{"API_KEY": "${B}"}\n'})
    assert {coding.run(line, workspace).action for line in lines} == {"allow"}
    repositories.commit(workspace, {"a/auth.json": '{"API_KEY": "opensesame"}\n'})
    repositories.write(workspace, {"a/auth.json": '{"API_KEY": "${A}"}\n'})
    assert {coding.run(line, workspace).entry for line in lines} == {"coding.credentials"}
    assert coding.run("git grep KEY; cat a/auth.json", workspace).action == "allow"


@pytest.mark.parametrize("file", ["package.json", "node_modules/.package-lock.json"])
def test_npm_lists_no_credential_in_a_url_unasked(coding, workspace, file):
    for url, action in (
        ("ssh://git@a.example/a?sponsor=1", "allow"),
        ("https://me:k3j4h5g6@a.example/a", "ask"),
    ):
        repositories.write(workspace, {file: f'{{"a": "git+{url}"}}'})
        assert {coding.run(line, workspace).action for line in ("npm ls", "cd src && npm why a")} == {action}


SERVERS_WITH_SECRETS = [
    *({"env": {"DB": value}} for value in ("$ecr3tPw", "!Kx93", "correct horse", "482913", "СинийЧайник")),
    *(
        {"env": {"DB": value}}
        for value in ("${A:-fallback}", "/Jalr3XUt", "redis://:word@db", "x://a:1/b@db")
    ),
    {"env": {"HOOK": "https://hooks.example/services/T01AB/a1B2c3"}},
    {"url": "https://mcp.example/s/YTFCMmMz/mcp"},
    {"headers": {"X-Who": "Token abcdef"}},
    {"args": ["-p", "opensesame"]},
    {"args": ["--header", "Authorization: Bot abcdef"]},
    {"command": "PGPASSWORD=opensesame psql"},
    {"allow": ["Bash(sshpass -p opensesame ssh:*)"]},
    {"allow": ["Bash(mysql -uroot -popensesame:*)"]},
    {"allow": ["Bash(curl -u me:opensesame a.example)"]},
]
SERVERS_WITHOUT = [
    {"allow": ["Bash(git push -u origin:*)", "Bash(mkdir -p a)", "Bash(mysql:*)"]},
    {"command": "npx", "args": ["-y", "@scope/server-files@latest", "./src", "--read-only"]},
    {"command": "docker", "args": ["run", "-i", "--rm", "-e", "API_TOKEN", "forge.example/a/b"]},
    {"type": "http", "url": "https://mcp.example/v1/sse", "headers": {"Authorization": "Bearer ${TOKEN}"}},
    {"env": {"NODE_ENV": "production", "PORT": 8080, "DB": "postgres://me:${PW}@localhost:5432/shop"}},
]


def test_a_servers_values_must_be_plainly_harmless(coding, workspace):
    def asks(server):
        repositories.write(workspace, {"src/.mcp.json": json.dumps({"mcpServers": {"a": server}})})
        return coding.run("grep -rn TOKEN src", workspace).action == "ask"

    assert list(filter(asks, SERVERS_WITH_SECRETS + SERVERS_WITHOUT)) == SERVERS_WITH_SECRETS
