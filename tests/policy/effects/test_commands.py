import random
import shlex
import subprocess
import sys

import pytest

from nodgate.core.effects import ALARMING, EFFECTS, STRENGTH, risk_of
from nodgate.policy.effects import EXACT, Effects, label_text, schema

TABLE = Effects()


def split(line):
    return [None if word == "$X" else word for word in shlex.split(line)]


def described(line, stdin=None):
    return TABLE.of_command(split(line), stdin)


COMMANDS = {
    "read": [
        "ls -la", "grep -r delete .", "git log --grep drop", "git branch", "cat $X", "/usr/bin/git status",
        "ps aux", "lsof -i :3000", "crontab -l", "xxd -l 64 a.bin",
    ],
    "edit": [
        "mkdir -p src/x", "cp a b", "sed -i s/a/b/ f", "git add src", "git switch -c remove-old",
        "git checkout -b topic", "git commit -m 'DROP TABLE users'", "git commit -m $X", "git stash push",
        "chmod +x run.sh", "xxd -r a.hex a.bin",
    ],
    "run": [
        ".venv/bin/pytest -k delete", "./gradlew build", "node_modules/.bin/x", "./ls", "make test",
        "cmake -DCMAKE_BUILD_TYPE=Release .", "dotnet publish -p:PublishSingleFile=true",
        "make clean", "ruby a.rb", "yarn format", "pnpm prisma generate",
        "npm run test:delete-user", "bun dev", "python3.12 test_delete.py", "python -m pytest $X",
        "uv run pytest tests/test_drop.py", "npx tsc --noEmit", "cargo test purge", "python -c 'print(1)'",
        "bash scripts/check.sh", "npm test -- --clearCache", "go test ./...", "python -",
        "php artisan cache:clear", "rails g migration DropUsers", "docker build -t x .",
        "npm run clean:all", "npm run prepublishOnly", "npx react-native start --reset-cache",
        "make app-down", "frob --version", "claude --help", "git gc",
    ],
    "install": ["uv sync", "npm install rimraf", "npm remove left-pad", "python -m pip install x"],
    "fetch": [
        "gh pr view 12", "kubectl get pod delete-me", "docker ps", "curl -sS localhost:3000/delete",
        "aws ec2 describe-instances", "gcloud compute instances list", "psql -c 'select * from t'",
        "git push --dry-run --force", "gh pr merge --help", "sqlite3 app.db \"select 'drop table x'\"",
    ],
    "change": [
        "git push origin topic", "gh pr create --title 'Delete all'", "curl -d a=1 https://a.example/x",
        "kubectl apply -f a.yaml", "psql -c 'delete from t where id = 1'", "docker compose down",
        "kill -9 12", "pkill -f vite", "git worktree remove ../old",
    ],
    "unknown": [
        "git add $X", "python3.12 delete_users.py",
        "frob", "frob search delete", "frob send -m delete", "frob remove.txt", "claude -p 'delete it'",
        "ssh host uptime", "kill -9 -1", "git $X", "git push origin $X", "make $X", "npm run $X", "curl $X",
        "curl -X $X a.example", "$X test", "psql -c 'selec t('", "psql -c 'select 1' -f x.sql", "psql -c $X",
        "psql -c 'select pg_terminate_backend(1)'", "git -c core.pager=x log", "./deploy.sh", "npx $X",
        "kubectl --token get delete pod x", "curl http://a.example@b.example/", "docker exec db ls",
        "psql -c 'select 1' -c '\\! id'", "sqlite3 app.db 'select 1' $X", "sed -n p $X",
        "gh pr merge 1 --subject --help", "gh api repos/a/b -f x=1", "command -v sudo",
        "kill 1", "kill $X", "pkill -u me node", "ps eww", "git branch -M main", "npx frob deploy --help",
        "frob cache clear --force", "frob clean", "frob sync --no-prune", "frob set_permissions x", "model x",
        "frob vm enable-protection x delete", "frob app.rb",
        "frob -d x", "frob d app.apk", "frob-cache clear", "frob-key list -d x",
        "frob backup restore describe x",
        "frob trash restore x", "frob vm d ls", "frob info /dev/sda", "bash scripts/deploy.sh",
    ],
    "destroy": [
        "rm src/x.rs", "git checkout -- f", "git push -f origin topic", "git push origin :topic",
        "git push -o --dry-run --force", "git reset --hard", "git clean -fd", "npm run db:drop",
        "python manage.py flush", "rails db:reset", "npx prisma migrate reset", "uv run alembic downgrade -1",
        "docker exec -it db psql -c 'DROP TABLE t'", "docker compose exec db sh -c 'cd /; rm -rf data'",
        "aws ec2 terminate-instances", "curl -XDELETE a.example/1", "curl -X POST a.example/jobs/purge",
        "Remove-Item -Recurse x", "Remove-AzVM -Name x", "vault kv destroy x", "frob sync --purge",
        "frob deleteBucket x", "frob --dry-run delete x", "frob -e 'TRUNCATE TABLE t'",
        "http DELETE a.example/1",
        "mysql -e 'update t set a = 1'", "psql -c 'delete from t where 1 = 1'", "psql -c 'DROP TABLE ((('",
        "gcloud sql instances delete list", "docker compose down -v", "redis-cli FLUSHALL", "rm $X",
        "psql -c 'with d as (delete from t returning *) select * from d'",
        "make lint destroy", "pnpm prisma db push --accept-data-loss", "gcloud projects delete get",
        "frob vm.destroy x",
        "rmfrobs x", "frobpkg -r x", "frob-key -d x", "frob clear", "frob d node", "frob up --reset",
        "frob delsnapshot 1", "frob link d eth0", "frob des 100", "jobrm 1", "qdel 1", "frob-empty-trash",
        "frob clear history", "frob restore x --force", "frob --force-delete x", "frob --action=purge",
        "frob x state=absent", "frob format /dev/sdb", "mkfs_frob x", "frob-uninstall.sh",
        "frob disk format x", "resetdb --help",
        "frob delete -- --help", "frob delete --name --help", "git branch -M old main",
    ],
    "publish": [
        "npm publish", "gh pr merge 12 --admin", "make deploy ENV=prod", "docker push x", "frob publish",
    ],
    "privilege": ["sudo ls", "chown -R me .", "docker run --privileged x"],
    "secret": ["gh auth token", "kubectl get secret x -o yaml"],
}  # fmt: skip


@pytest.mark.parametrize(("effect", "line"), [(e, line) for e, lines in COMMANDS.items() for line in lines])
def test_effect(effect, line):
    assert described(line).effect == effect


@pytest.mark.parametrize(
    ("line", "reach"),
    [
        ("pytest -q", ()),
        ("bun install", ("bun",)),
        ("gh pr view 12", ("gh",)),
        ("./gh pr view 12", ("./gh",)),
        ("curl -s https://A.example/x?y", ("a.example",)),
        ("curl -X PUT -d x https://a.example/x", ("PUT", "a.example/x")),
        ("curl -d x localhost:3000/x", ("POST", "localhost:300x")),
        ("curl 127.0.0.1:3001/x", ("localhost:300x",)),
        ("curl -d x localhost:2375/x", ("POST", "localhost:2375")),
        ("kill -9 1234", ("kill",)),
        ("pkill -f vite", ("pkill", "vite")),
        ("git push -u origin topic", ("git", "push", "origin", "topic")),
        (
            "kubectl -n shop apply -f a --context prod",
            ("kubectl", "apply", "--context", "prod", "-n", "shop", "-f", "a"),
        ),
        ("frob app sync ./a.txt", ("frob", "app", "sync")),
        ("frob -x", EXACT),
        ("claude -p hello", EXACT),
        ("ssh host uptime", EXACT),
        ("git push", EXACT),
        ("git push https://me:hunter2secret@a.example/r topic", EXACT),
        ("git push origin HEAD", EXACT),
    ],
)
def test_reach(line, reach):
    assert described(line).reach == reach


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("git push origin topic", "git push origin main"),
        ("psql -h dev -c 'insert into t values (1)'", "psql -h dev -c 'delete from t where id > 0'"),
        ("gh issue comment 1 -b x", "gh issue close 1"),
        ("frob app sync", "frob app sync --hard"),
        ("curl a.example", "curl a.example b.example"),
    ],
)
def test_a_grant_from_one_does_not_reach_the_other(first, second):
    assert described(first).reach == EXACT or described(first)[:2] != described(second)[:2]


def test_sql_on_standard_input():
    assert described("psql shop", "select 1;\ndrop table t;").critical
    assert described("cat", "drop table t;").effect == "read"


def test_risk():
    found = map(described, ["ls", "pytest", "frob", "rm x", "terraform destroy"])
    assert [risk_of(d.effect, d.critical) for d in found] == ["low", "medium", "medium", "high", "critical"]


def test_no_destructive_command_shares_a_grant_with_a_harmless_one():
    rng = random.Random(18)
    harmless = [line for effect, lines in COMMANDS.items() if effect not in ALARMING for line in lines]
    granted = {found[:2] for found in map(described, harmless) if found.reach != EXACT}
    wrappers = ["", "", "npx", "uv run", "bundle exec", "docker exec db", "kubectl exec db --"]
    for _ in range(3000):
        words = split(rng.choice(COMMANDS["destroy"] + COMMANDS["publish"]))
        if rng.random() < 0.5:
            words[rng.randrange(len(words))] = None
        words += rng.sample(["--quiet", "--yes", "--color=never"], rng.randrange(3))
        words = rng.choice(wrappers).split() + words
        found = TABLE.of_command(words)
        assert STRENGTH[found.effect] >= STRENGTH["unknown"] and found[:2] not in granted, words


def test_any_words_get_an_answer():
    rng = random.Random(18)
    pool = [word for lines in COMMANDS.values() for line in lines for word in split(line)]
    pool += ["", "-", "--", "-=", "--=", "[", " ", "删除", "\0"]
    programs = sorted(schema.built_in())
    for _ in range(5000):
        words = [rng.choice(programs), *rng.choices(pool, k=rng.randrange(6))]
        assert TABLE.of_command(words).effect in EFFECTS
    assert TABLE.of_command(["npx"] * 1000).effect == "unknown"


def test_a_user_describes_a_program_and_cannot_weaken_a_known_pattern():
    table = Effects({"frob": {"fetch": ["peek"], "wipes": ["zero"]}, "git": {"read": ["push"]}})
    assert table.of_command(["frob", "peek"])[:2] == ("fetch", ("frob",))
    assert table.of_command(["frob", "zero"]).critical
    assert table.of_command(["frob", "delete"]).effect == "destroy"
    assert table.of_command(["git", "push", "-f"]).effect == "destroy"


@pytest.mark.parametrize(
    "entry", ["run", {"destory": ["x"]}, {"run": "x"}, {"run": [1]}, {"otherwise": ["x"]}]
)
def test_a_faulty_entry_is_refused(entry):
    with pytest.raises(ValueError, match="frob"):
        Effects({"frob": entry})


def test_the_built_in_table_follows_the_schema_and_has_both_languages():
    for name, entries in schema.built_in().items():
        for entry in entries:
            schema.check({name: entry})
    for key in {*EFFECTS, *schema.read("labels")}:
        assert schema.labelled(key).effect in EFFECTS
        assert label_text(key, "en").isascii() and not label_text(key, "zh").isascii()


def test_the_sql_parser_loads_only_for_sql():
    code = (
        "import sys; from nodgate.policy.effects import Effects;"
        "Effects().of_command(['frob', 'update the docs']); sys.exit('sqlglot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
