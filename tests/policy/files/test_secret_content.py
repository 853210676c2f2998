"""Files that are secret by what they hold, whatever their names."""

import base64
import json
import random
import re
import subprocess
import sys

import pytest

from nodgate import disk
from nodgate.disk.secrets import content, in_bytes
from nodgate.policy import sought
from support import generated_secrets, repositories

RULE = "coding.contents"
_drawn = random.Random(1)
TOKEN = "ghp_" + "".join(_drawn.choices(generated_secrets.ALPHANUMERIC, k=36))
_BODY = base64.encodebytes(_drawn.randbytes(120)).decode()
KEY = f"-----BEGIN PRIVATE KEY-----\n{_BODY}-----END PRIVATE KEY-----\n"
SETTINGS = "port: 80\npassword: Wint3r!Kettle\n"

SECRET = {
    "appsettings.json": '{"Db": "Server=db;User Id=sa;Password=Wint3r!Kettle;"}',
    "application.properties": "spring.datasource.password=${DB_PASS:Wint3r!Kettle}",
    "database.yml": "production:\n  password: opensesame\n",
    "compose.yml": "- DB_PASSWORD=${DB_PASSWORD:-Wint3r7Kettle}\n",
    "config.toml": 'url = "postgres://shop:opensesame@db.corp.net/shop"',
    "manifest.yaml": "data:\n  password: V2ludDNyIUtldHRsZQ==\n",
    "shop-4f2a.json": f'{{"private_key": "{KEY}"}}'.replace("\n", "\\n"),
    "notes.txt": KEY,
    "blob.txt": base64.b64encode(KEY.encode()).decode(),
    "src/client.py": f'client = Client("{TOKEN}")',
    "src/mail.js": 'const smtp = { password: "Wint3r!Kettle" };',
    "src/db.ts": 'const password: string = "Wint3r!Kettle";',
    "src/db.js": 'const pass = process.env.DB_PASS || "Wint3r!Kettle";',
    "src/base.py": 'SECRET_KEY = "D8H-%hkq=GUwMCARR&Z(#)Ym#=&Q1p!Rve#)g8Elw5%dUd1y^+"',
    "src/bot.py": f'bot = Bot("6463770069:{TOKEN[4:]}")',
    "eda.ipynb": json.dumps({"source": ["import os\n", 'password = "Wint3r!Kettle"\n']}, indent=1),
    "dump.sh": "mysqldump -h db -uroot -p'Wint3r!Kettle' shop > shop.sql\n",
    "sync.py": 'os.system("sshpass -p Wint3r7Kettle ssh ops@db")',
    "Makefile": "ping:\n\tcurl -u ops:Wint3r7Kettle https://ci.corp.net\n",
    "init.sql": "CREATE USER app WITH PASSWORD 'Wint3r!Kettle';",
    "env.production": "DB_PASSWORD=Wint3r7Kettle\n",
    "locales/en.json": f'{{"hint": "{TOKEN}"}}',
    "tests/test_live.py": f'TOKEN = "{TOKEN}"',
}
ORDINARY = {
    "a.yml": "password: ${DB_PASSWORD}\ntoken: '{{ vault_token }}'\nsecret: <%= ENV['S'] %>\n",
    "b.yml": "password: changeme\napi_key: your-api-key\nsecret: ENC[AES256_GCM,data:Zm9v]\n",
    "c.yml": "POSTGRES_PASSWORD: postgres\nurl: postgres://root:root123@db/x\n",
    "d.yml": "user: bakery\npassword: bakery_dev\n",
    "e.json": '{"password": "Enter your password", "apiKey": "STRIPE_API_KEY"}',
    "f.yaml": "data:\n  password: Y2hhbmdlbWU=\n",
    "locales/de.json": '{"password": "Kennwort"}',
    "package-lock.json": '{"js-tokens": "sha512-RdJUflcE3cUzKiMqQgsCu06FPu9UdIJO0beYbPhHN4k6apgJtifcoCtT9"}',
    "appsettings.example.json": '{"Password": "Wint3r!Kettle"}',
    "mvnw": 'case "${MVNW_PASSWORD:+has-password}" in',
    "vendor/lib/config.yml": SETTINGS,
    "config/routes.rb": 'get "hooks/:secret" => "web_requests#handle_request"',
    "tests/fixtures/server.txt": KEY,
    "src/form.py": 'password = request.form["password"]\nAWS = "AKIAIOSFODNN7EXAMPLE"',
    "src/bundle.js": 'const DATA_API_KEY$7=".data-api",a={password:!0,range:!0,search:!0}',
    "plot.ipynb": json.dumps({"source": ['password = os.environ["DB_PASSWORD"]\n']}, indent=1),
    "load.sh": 'mysql -uroot -p"$DB_PASS" x\nmysql -p shop\ndocker run --name mysql -p3306:3306 mysql\n',
    "schema.graphqls": "input Login {\n  password: String!\n}",
    "src/firebase.js": f'{{ apiKey: "AIza{TOKEN[4:]}", authDomain: "shop.firebaseapp.com" }}',
}


def test_a_file_asks_by_what_it_holds(coding, workspace):
    repositories.write(workspace, SECRET | ORDINARY)
    for judge in (
        lambda name: coding.call("Read", workspace, file_path=name),
        lambda name: coding.run(f"head {name}", workspace),
    ):
        assert [name for name in SECRET | ORDINARY if judge(name).action != "allow"] == list(SECRET)
    verdict = coding.run("cat database.yml", workspace)
    assert (verdict.entry, verdict.effect, verdict.grantable) == (RULE, "secret", False)


@pytest.mark.parametrize("name", generated_secrets.FILES)
def test_generated_secrets_are_noticed(name):
    assert len(generated_secrets.unnoticed(name, 1, 5)) <= 2


def test_other_encodings_and_the_end_of_a_large_file(coding, workspace):
    (workspace / "web.ini").write_text(SETTINGS, "utf-16")
    (workspace / "app.log").write_text("started\n" * 100_000 + TOKEN)
    assert {coding.run(line, workspace).entry for line in ("cat web.ini", "tail app.log", "rg ghp")} == {RULE}


def test_only_what_could_print_it_asks(coding, workspace):
    repositories.write(workspace, {"src/app.yml": SETTINGS, "src/app.py": TOKEN})
    printing = ["rg -i PASSWORD", "rg -A1 port", "rg -v zzz src", "rg 'zzz|'", "grep -r -e zzz -e Wint src"]
    printing += ["cat src/*.yml", "cp src/app.yml a", "rg 'Wint(zzz)?'"]
    silent = ["rg port", "rg -C3 'zzz|yyy'", "rg password -g '*.md'", "wc -l src/app.yml", "ls src/app.yml"]
    silent += ["python src/app.py", "timeout 9 python src/app.py", "mv src/app.yml src/b.yml"]
    printing += ["rg pass src/app.yml"]
    silent += ["rg port src/app.yml"]
    assert [line for line in printing + silent if coding.run(line, workspace).entry == RULE] == printing
    assert coding.call("Glob", workspace, pattern="src/app.yml").action == "allow"
    assert coding.run("rg password", workspace).why.endswith("File: src/app.yml")
    for tool, pattern, action in (
        ("Grep", "pass", "ask"),
        ("Grep", "port", "allow"),
        ("grep_search", "port", "ask"),
    ):
        assert coding.call(tool, workspace, pattern=pattern).action == action


@pytest.mark.parametrize("line", ["rg port src/app.yml", "rg -uu port src"])
def test_ripgreps_settings_can_print_the_lines_around(coding, workspace, tmp_path, monkeypatch, line):
    repositories.write(workspace, {"src/app.yml": SETTINGS})
    (tmp_path / "settings").write_text("--context=2")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "settings"))
    assert coding.run(line, workspace).entry == RULE


def test_a_hook_that_does_not_know_the_question_lets_nothing_be_read(coding, workspace, monkeypatch):
    """Its search finds no secret by content, and does not say so."""
    monkeypatch.setattr(disk, "_QUESTIONS", ("links", "exists", "search", "repository"))
    assert {coding.run(line, workspace).action for line in ("cat README.md", "rg port src")} == {"ask"}


def test_translations_are_not_parsed(monkeypatch):
    """They took most of the time of a search."""
    monkeypatch.delattr(content, "secrets")
    assert not in_bytes(disk.Disk(), "/a/locales/de.json", b'{"password": "Kennwort"}', [])


@pytest.mark.programs("git")
def test_git_prints_and_records_none_unasked(coding, workspace):
    def asking(*lines):
        return [line for line in lines if coding.run(line, workspace).effect == "secret"]

    repositories.commit(workspace, {"app.yml": "port: 80\n"})
    repositories.write(workspace, {"app.yml": SETTINGS})
    assert asking("git diff", "git add .", "git grep pass", "git grep port", "git show") == [
        *("git diff", "git add .", "git grep pass")
    ]
    repositories.commit(workspace)
    assert asking("git diff", "git show", "git show HEAD~1") == ["git show"]
    repositories.write(workspace, {"app.yml": "password: ${A}\n"})
    printing = ["git diff", "git log -p", "git show HEAD:app.yml", "git grep pass HEAD"]
    printing += ["git blame -L 1,2 HEAD app.yml"]
    assert asking(*printing, "git add .", "git log -S port", "git grep pass") == printing


def test_the_user_can_say_that_a_file_holds_none(build, workspace):
    repositories.write(workspace, {"app.yml": SETTINGS})
    for setting in ({"not_secret": "**/app.yml"}, {"disable": RULE}):
        policy = build(presets="coding", workspaces=str(workspace), **setting)
        assert policy.run("cat app.yml; rg password", workspace).action == "allow"


def test_a_search_reads_all_settings_however_many_files_there_are(coding, workspace, monkeypatch):
    monkeypatch.setattr(disk, "MAX_READ", 1)
    repositories.write(workspace, {"src/a/b/app.yml": SETTINGS})
    assert coding.run("rg password", workspace).entry == RULE


def test_plain_source_is_checked_on_the_loop_and_without_regular_expressions():
    check = f"assert disk.Disk(quick=True).answer('secrets', {disk.__file__!r}) == []"
    code = f"import sys; sys.path[:0] = {sys.path!r}; from nodgate import disk; {check}; print(*sys.modules)"
    assert "re" not in subprocess.check_output([sys.executable, "-S", "-c", code], text=True).split()


def test_a_line_that_matches_holds_a_sought_word():
    r, compared = random.Random(1), 0
    pieces = ["ab", "c", "ba", "|", "(", ")", "?", "*", "+", "{0}", "[ac]", ".", r"\b", r"\x61", r"\(", r"\|"]
    for _ in range(3000):
        pattern, line = "".join(r.choices(pieces, k=4)), "".join(r.choices("abc(|", k=4))
        try:
            matches = re.search(pattern, line)
        except re.error:
            continue
        if matches and (words := sought.words([pattern], ())):
            assert any(word in line for word in words), pattern
            compared += 1
    assert compared > 10
