"""A seeded stream of varied calls: two shell lines to one file edit to one plain tool.

Names, numbers and texts differ from call to call, so that no cache holds more than it would in real use.
"""

import random
import string
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

WORDS = ("cart", "order", "user", "price", "stock", "mail", "report", "search", "login", "invoice", "tax")
FILES = [f"{folder}/{word}.py" for folder in ("src/shop", "src/shop/api", "tests") for word in WORDS]
LINES = [
    "ls -la {folder}",
    "git status --short && git diff --stat",
    "git log --oneline -{small} -- {file}",
    "grep -n 'def {name}' {file} | head -{small}",
    "rg -n '{word}_{word}' {folder}",
    "sed -n '{small},{number}p' {file}",
    "cat {file} | wc -l",
    "find {folder} -name '*{word}*.py' | sort",
    "mkdir -p {folder}/{name} && cp {file} {folder}/{name}/",
    'git add {file} && git commit -m "{sentence}"',
    "tail -n {number} {file}",
    "pytest {file} -k {name} -x -q 2>&1 | tail -{small}",
    "cd {folder} && npm run build -- --filter {word}",
    "uv add {word}-{word}=={small}.{small}",
    "git push origin {word}-{number}",
    'gh pr create --title "{sentence}" --body "{sentence}"',
    "curl -s -X POST http://localhost:{number}/api/{word} -H 'Content-Type: application/json' "
    "-d '{{\"{word}\": {number}}}' | jq .",
    "docker compose logs --tail {number} {word} | grep -i error",
    "python - <<'PY'\n{code}\nPY",
    'for f in {folder}/*.py; do echo "== $f"; python -m py_compile "$f"; done',
    "DEBUG=1 PORT={number} make {word}",
    "kubectl -n {word} rollout restart deployment/{name}",
]


@contextmanager
def repository():
    """The project that the calls are about. It is in no other, as a user's would be."""
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary).resolve() / "code" / "shop"
        for name in FILES:
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text("import os\n")
        author = ("-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false")
        for command in (("init",), ("add", "."), ("commit", "--no-verify", "-m", "Start")):
            subprocess.run(["git", *author, *command], cwd=project, check=True, capture_output=True)
        yield project


class Mix:
    def __init__(self, project, seed=1):
        self.project, self.chance = project, random.Random(seed)

    def word(self):
        return self.chance.choice(WORDS)

    def name(self):
        return f"{self.word()}_{self.word()}_{self.small()}"

    def small(self):
        return self.chance.randint(2, 60)

    def number(self):
        return self.chance.randint(100, 9999)

    def file(self):
        return self.chance.choice(FILES)

    def folder(self):
        return self.file().rpartition("/")[0]

    def sentence(self):
        return " ".join(self.chance.choices(WORDS, k=self.chance.randint(3, 9))).capitalize()

    def code(self, most=12):
        shapes = ("{name} = {word}.get({number})", "print({name}, '{sentence}')", "# {sentence}")
        return "\n".join(self.fill(self.chance.choice(shapes)) for _ in range(self.chance.randint(1, most)))

    def fill(self, template):
        parts = string.Formatter().parse(template)
        return "".join(text + (str(getattr(self, field)()) if field else "") for text, field, _, _ in parts)

    def shell_line(self):
        return "Bash", {"command": self.fill(self.chance.choice(LINES)), "description": self.sentence()}

    def file_edit(self):
        path = str(self.project / self.file())
        if self.chance.random() < 0.25:
            return "Write", {"file_path": path, "content": self.code(150)}
        return "Edit", {"file_path": path, "old_string": self.code(), "new_string": self.code(20)}

    def plain_tool(self):
        items = [{"sku": self.name(), "count": self.small()} for _ in range(self.chance.randint(1, 6))]
        return self.chance.choice(
            [
                ("refund", {"order": f"A-{self.number()}", "amount": self.number() / 4, "items": items}),
                ("send_email", {"to": f"{self.name()}@example.com", "body": self.sentence()}),
                ("db.query", {"sql": self.fill("SELECT {name} FROM {word} WHERE id = {number}")}),
                ("WebFetch", {"url": self.fill("https://docs.example.com/{word}/{name}")}),
                ("TodoWrite", {"todos": [{"content": self.sentence(), "status": "pending"} for _ in items]}),
            ]
        )

    def calls(self, count):
        """As pairs of a tool and its arguments."""
        kinds = (self.shell_line, self.shell_line, self.file_edit, self.plain_tool)
        return [self.chance.choice(kinds)() for _ in range(count)]
