"""Generated secrets in the places where they stand. Run it with a seed to measure what is missed."""

import base64
import html
import json
import random
import shlex
import string
import sys
import uuid
from urllib.parse import quote

from nodgate.disk import Disk
from nodgate.disk.secrets import in_bytes
from nodgate.text.secrets import MASK, mask_arguments

ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = """acorn bamboo canyon dolphin ember falcon glacier harbor igloo jigsaw kettle lantern meadow nectar
orchid pebble quartz ribbon saddle tundra umbrella velvet walnut yonder zephyr otter plum fig oak sky"""
FOREIGN = "Синий Чайник Зима Ключ 蓝色 茶壶 冬天 さくら ひかり Größe Schlüssel καλημέρα مفتاح 비밀"


def _drawn(alphabet, shortest, longest):
    return lambda r: "".join(r.choices(alphabet, k=r.randint(shortest, longest)))


GENERATORS = {
    "all symbols": _drawn(ALPHANUMERIC + string.punctuation, 12, 32),
    "some symbols": _drawn(ALPHANUMERIC + "!@#$%^&*", 12, 24),
    "alphanumeric": _drawn(ALPHANUMERIC, 12, 40),
    "Django": _drawn(string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50, 50),
    "base64": lambda r: base64.b64encode(r.randbytes(r.choice([16, 24, 32, 64]))).decode(),
    "hex": lambda r: r.randbytes(r.choice([16, 24, 32])).hex(),
    "UUID": lambda r: str(uuid.UUID(int=r.getrandbits(128), version=4)),
    "words": lambda r: r.choice("-_.").join(r.sample(WORDS.split(), r.randint(4, 6))),
    "non-Latin": lambda r: "".join(r.sample(FOREIGN.split(), 2)) + str(r.randint(10, 9999)),
}


# A mask covers spaces only in a value's own quotes, so these are measured apart.
WITH_SPACES = {"salt": _drawn(ALPHANUMERIC + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|", 64, 64)}


def sh(template, inner=str):
    """Each «word» is quoted for the shell, with the secret in place of §."""

    def place(secret):
        pieces = template.replace("»", "«").split("«")
        pieces[1::2] = [shlex.quote(piece.replace("§", inner(secret))) for piece in pieces[1::2]]
        return {"command": "".join(pieces).replace("¶", secret)}, False

    return place


def into_secret_file(template):
    return lambda secret: (sh(template)(secret)[0], True)


def write(path, template, encode=str, secret_file=True):
    return lambda s: ({"file_path": path, "content": template.replace("§", encode(s))}, secret_file)


def code(path, template, encode=str):
    return write(path, template, encode, secret_file=False)


def js(secret):
    return json.dumps(secret, ensure_ascii=False)


def sql(secret):
    return secret.replace("'", "''")


def patch(secret):
    lines = ["*** Begin Patch", "*** Update File: .env", "@@", " PORT=80", f"+MAPS={secret}", "*** End Patch"]
    return {"command": "\n".join(lines)}, True


PLACES = {
    "dotenv": write(".env", "PORT=80\nSTRIPE=§\nDEBUG=true\n"),
    "dotenv, quoted": write(".env", "export STRIPE=§ # live\n", js),
    "JSON file": write("token.json", '{\n  "refresh": §,\n  "n": 1\n}', js),
    "YAML file": write("secrets.yaml", "mail:\n  relay: §\n", js),
    "TOML file": write(".cargo/credentials.toml", "[registry]\nvalue = §\n", js),
    "INI file": write(".pypirc", "[pypi]\nusername = me\npassword = §\n"),
    "netrc": write(".netrc", "machine a.example login me password §\n"),
    "pgpass": write(".pgpass", "db.example:5432:shop:me:§\n"),
    "bare token": write(".vault-token", "§\n"),
    "edit": lambda s: ({"file_path": ".env", "old_string": f"A={s}", "new_string": f"A={s[::-1]}x"}, True),
    "patch": patch,
    "here-document": into_secret_file("cat > .env <<'EOF'\nMAPS=¶\nEOF"),
    "echo into a file": into_secret_file("echo «MAPS=§» >> .env"),
    "group into a file": into_secret_file("{ echo A=1; echo «MAPS=§»; } > .env"),
    "YAML file, unquoted": write("secrets.yml", "prod:\n  mail: §\n"),
    ".envrc": write(".envrc", "export MAPS=§\n", shlex.quote),
    "config set": sh("npm config set //r.example/:_authToken «§»"),
    "secrets set": sh("fly secrets set «MAILER=§»"),
    "Kubernetes pair, unquoted": code("pod.yaml", "- name: JWT_SECRET\n  value: §\n"),
    "variable": sh("DB_PASSWORD=«§» ./migrate"),
    "variable with a suffix": sh("export JWT_SECRET_PROD=«§» && npm start"),
    "docker -e": sh("docker run -e «POSTGRES_PASSWORD=§» postgres"),
    "option": sh("deploy --password «§» --force"),
    "URL": sh("psql «postgres://me:§@db.example/shop»"),
    "URL, encoded": sh("git clone «https://me:§@git.example/a.git»", lambda s: quote(s, safe="")),
    "URL with @ in the user": sh("send «smtp://me@corp:§@host»"),
    "URL in dotenv": write(".env", "DATABASE_URL=postgres://me:§@db:5432/shop\n"),
    "SQL PASSWORD": sh("psql -c «ALTER USER me WITH PASSWORD '§';»", sql),
    "SQL IDENTIFIED BY": lambda s: ({"sql": f"CREATE USER 'me'@'%' IDENTIFIED BY '{sql(s)}';"}, False),
    "Authorization": sh("curl -H «Authorization: Bot §» https://a.example"),
    "curl -u": sh("curl -u «me:§» https://a.example"),
    "JSON in curl": sh("""curl -d «{"user": "me", "password": §}» https://a.example""", js),
    "sudo -S": sh("echo «§» | sudo -S apt update"),
    "--password-stdin": sh("printf %s «§» | docker login -u me --password-stdin"),
    "mongosh": sh("mongosh -u me -p «§» shop"),
    "mysql": sh("mysql -u root -p«§» shop"),
    "by position": sh("rabbitmqctl add_user me «§»"),
    "after login": sh("shopctl login me «§»"),
    "after a new user": sh("shopctl user add me «§» admin"),
    "after auth": sh("shopctl auth «§»"),
    "last word": sh("openssl passwd -6 «§»"),
    "inside a word": sh("sqlplus «me/§@shop»"),
    "over ssh": sh("ssh box «mysql -p§ shop»", shlex.quote),
    "os.environ": code("app.py", 'os.environ["API_KEY"] = §\n', js),
    "Django settings": code("settings.py", "SECRET_KEY = §\n", repr),
    "compose": code("compose.yaml", "    environment:\n      - DB_PASSWORD=§\n"),
    "Kubernetes pair": code("pod.yaml", "env:\n  - name: DB_PASSWORD\n    value: §\n", js),
    "Kubernetes Secret": code("s.yaml", "apiVersion: v1\nkind: Secret\nstringData:\n  mail: §\n", js),
    "bare secret": lambda s: ({"secret": s}, False),
    "argument": lambda s: ({"user": "me", "password": s}, False),
}


QUOTED_PLACES = {
    "salt in dotenv": write(".env", "AUTH_KEY='§'\n"),
    "salt in wp-config.php": code("wp-config.php", "define('AUTH_KEY', '§');\n"),
}


# Files that no name gives away, each with how it spells a value.
FILES = {
    "appsettings.json": ('{"Smtp": {"Password": §}}', js),
    "appsettings.Production.json": ('{"Db": §}', lambda s: js(f"Server=db;User Id=me;Password={s};")),
    "application.properties": ("spring.datasource.password=§\n", str),
    "application.yml": ("jwt:\n  secret: §\n", js),
    "config/database.yml": ("production:\n  username: shop\n  password: §\n", js),
    "config.toml": ("[mail]\napi_key = §\n", js),
    "docker-compose.yml": ("    environment:\n      - POSTGRES_PASSWORD=§\n", str),
    "settings.xml": ("<server><password>§</password></server>", html.escape),
    "web.config": ('<add key="MailPassword" value="§" />', html.escape),
    "app.ini": ("[db]\nurl = postgres://me:§@db.corp.net/shop\n", lambda s: quote(s, safe="")),
    "config.php": ("define('DB_PASSWORD', §);\n", js),
    "settings.py": ("SECRET_KEY = §\n", js),
    "deploy.sh": ("export API_TOKEN=§\n", shlex.quote),
    "mailer.js": ("const smtp = { password: § };\n", js),
}


def unnoticed(name, seed, each):
    r, (template, encode) = random.Random(seed), FILES[name]
    drawn = [(kind, generate(r)) for kind, generate in GENERATORS.items() for _ in range(each)]
    texts = (template.replace("§", encode(secret)).encode() for _, secret in drawn)
    return [
        pair for pair, text in zip(drawn, texts, strict=True) if not in_bytes(Disk(), f"/a/{name}", text, [])
    ]


def _texts(value):
    return [value] if isinstance(value, str) else [t for item in value.values() for t in _texts(item)]


def is_hidden(place, secret):
    """Whether no four characters of it in a row are left."""
    shown = "\n".join(_texts(mask_arguments(*place(secret))))
    around = "\n".join(_texts(place("")[0]))
    runs = (spelt[at : at + 4] for spelt in (secret, quote(secret, safe="")) for at in range(len(spelt) - 3))
    return MASK in shown and not any(run in shown and run not in around for run in runs)


def missed(place, seed, each, generators=GENERATORS):
    r = random.Random(seed)
    drawn = [(kind, generate(r)) for kind, generate in generators.items() for _ in range(each)]
    return [(kind, secret) for kind, secret in drawn if not is_hidden(place, secret)]


if __name__ == "__main__":
    for name, place in PLACES.items():
        print(f"{1 - len(missed(place, f'{sys.argv[1]} {name}', 500)) / 500 / len(GENERATORS):8.2%}  {name}")
    for name, place in QUOTED_PLACES.items():
        print(f"{1 - len(missed(place, sys.argv[1], 2000, WITH_SPACES)) / 2000:8.2%}  {name}")
    for name in FILES:
        missing = len(unnoticed(name, f"{sys.argv[1]} {name}", 100))
        print(f"{1 - missing / 100 / len(GENERATORS):8.2%}  ask: {name}")
