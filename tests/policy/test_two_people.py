"""A chain or a second factor holds however the call is spelled, and whatever else matches."""

import pytest

from nodgate.config import load
from nodgate.errors import ConfigError
from support.world import write_config

RULE = """
default_policy = "auto_approve"
chains.prod = {{ approvers = ["admin"], second_factor = true }}
rules = [{{ commands = ["{}"], {} }}, {{ commands = ["bash", "sh", "python"], policy = "auto_approve" }}]
"""
SPELLINGS = """./deploy.sh production
bash deploy.sh production
sh ./deploy.sh production
/bin/bash -eux -o pipefail -- /srv/app/deploy.sh --fast production
zsh +x deploy.sh "production"
source deploy.sh production
. ./deploy.sh production
env A=1 timeout 5 bash deploy.sh production
sudo -u ci dash deploy.sh production
busybox sh deploy.sh production
bash -c 'cd app && sh deploy.sh production'
bash deploy.sh production -c x
python3 -u deploy.sh production
deno run -A deploy.sh production
pwsh -File deploy.sh production
bash -s production < deploy.sh
cat deploy.sh | bash -s production
bash deploy.s? production
bash deploy.sh "$TARGET"
bash "$SCRIPT" production"""


def judge(folder, policy):
    judge = load.load(write_config(folder, policy)).policy().judge
    return lambda command, tool="Bash": judge(tool, {"command": command}, agent="a", cwd=str(folder))


@pytest.mark.parametrize("written", ["./deploy.sh production", "bash deploy.sh production"])
def test_a_script_keeps_its_restrictions_under_any_interpreter(tmp_path, written):
    chained = judge(tmp_path, RULE.format(written, 'chain = "prod"'))
    denied = judge(tmp_path, RULE.format(written, 'policy = "always_deny"'))
    for command in SPELLINGS.splitlines():
        verdict = chained(command)
        assert (verdict.action, len(verdict.quorums), verdict.second_factor) == ("ask", 1, True), command
        assert denied(command).action in ("deny", "ask"), command
    assert denied("bash deploy.sh production").action == "deny"
    for command in (
        "bash deploy.sh staging",
        "bash lint.sh production",
        "cat deploy.sh production",
    ):
        assert chained(command).action == "allow", command


def test_allowing_a_script_allows_no_other_spelling(tmp_path):
    verdict = judge(tmp_path, 'rules = [{ commands = ["./a.sh", "bash b.sh"], policy = "auto_approve" }]')
    actions = [verdict(command).action for command in ("./a.sh", "bash b.sh", "perl a.sh", "./b.sh")]
    assert actions == ["allow", "allow", "ask", "ask"]


@pytest.mark.parametrize(
    "others",
    [
        'default_policy = "auto_approve"',
        'on_timeout = "approve"',
        'tools.Bash = { risk_level = "low", allow_grants = true, on_timeout = "approve" }',
        'rules = [{ commands = ["ls"], policy = "auto_approve", second_factor = false }]',
    ],
)
def test_no_other_entry_lifts_a_second_factor(tmp_path, others):
    verdict = judge(tmp_path, others + '\npatterns."B*".second_factor = true')("ls")
    assert (verdict.action, verdict.second_factor) == ("ask", True)
    assert not (verdict.grantable or verdict.approves_on_timeout)


@pytest.mark.parametrize(
    "setting", ['policy = "auto_approve"', 'on_timeout = "approve"', "allow_grants = true"]
)
def test_a_contradiction_is_named(tmp_path, setting):
    with pytest.raises(ConfigError, match=r"tools\.pay.*second_factor"):
        judge(tmp_path, f"tools.pay = {{ second_factor = true, {setting} }}")


SURELY_STARTED = """aws-vault exec prod -- terraform destroy
doppler run -p shop -- terraform -chdir=eu destroy
op run -- chamber exec shop -- /usr/bin/terraform destroy
docker exec ci terraform destroy
kubectl exec ci -- terraform destroy
pnpm dlx terraform destroy
conda run -n ops terraform destroy
sudo infisical run -- timeout 60 terraform destroy
aws-vault exec prod -- bash deploy.sh"""
PERHAPS_STARTED = """proxychains4 terraform destroy
direnv exec . terraform destroy
git rebase -x 'terraform destroy' main
./with-env.sh prod ./deploy.sh
bash with-env.sh terraform destroy
python with_env.py terraform destroy
pnpm dotenv -- terraform destroy
mise x -- terraform destroy
nix develop -c terraform destroy
gcloud compute ssh ci --command='terraform destroy'
nix-shell --run 'cd eu && terraform destroy'
tmux new -d 'terraform destroy'
op run -- sh -c 'terraform destroy'
op run -- env A=1 terraform destroy
op run -- $COMMAND
cargo run -- terraform destroy
launch terraform terraform terraform terraform terraform terraform terraform terraform terraform destroy"""
NOT_STARTED = """echo terraform destroy
grep 'terraform destroy' notes.txt
git commit -m 'terraform destroy'
brew install terraform destroy
aws-vault exec prod -- terraform plan
aws-vault exec prod -- cat deploy.sh
proxychains4 terraform plan"""


def test_a_restriction_holds_through_any_launcher(tmp_path):
    rule = 'default_policy = "auto_approve"\nchains.prod.approvers = ["admin"]\nrules = [{{ {}, {} }}]'
    commands = 'commands = ["terraform destroy", "./deploy.sh"]'
    chained = judge(tmp_path, rule.format(commands, 'chain = "prod"'))
    denied = judge(tmp_path, rule.format(commands, 'policy = "always_deny"'))
    for lines, action in ((SURELY_STARTED, "deny"), (PERHAPS_STARTED, "ask"), (NOT_STARTED, "allow")):
        for command in lines.splitlines():
            assert denied(command).action == action, command
            assert len(chained(command).quorums) == (action != "allow"), command
            assert action == "allow" or not denied(command).grantable, command
