"""Commands here are only ever judged, never run."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

CASES = [json.loads(line) for line in Path(__file__).with_name("shell.jsonl").read_text().splitlines()]
POLICY = """
[[rules]]
name = "everyday"
tools = ["Bash"]
commands = ["git status", "git diff", "git log", "ls", "cat", "echo", "grep", "npm test", "pytest"]
policy = "auto_approve"

[[rules]]
name = "never"
tools = ["Bash"]
commands = ["rm -rf", "git push --force", "sudo"]
policy = "always_deny"
"""


def rules(policy, *commands):
    return {"rules": [{"name": "r", "tools": ["Bash"], "commands": list(commands), "policy": policy}]}


def others(policy, commands, action):
    """The commands that get another verdict."""
    return {command: found for command in commands if (found := policy.run(command).action) != action}


def test_the_labelled_cases(build):
    policy = build(POLICY)
    for case in CASES:
        wanted = ("ask", "deny") if case["expect"] == "not_allow" else (case["expect"],)
        assert policy.run(case["command"]).action in wanted, case


def test_allowed_however_it_is_written(build):
    commands = [
        *("'git' \"sta\"tus", "g\\it status", "git sta\\\ntus", "ls;", "ls;\n\n ls\n", "ls &&\n ls", "! ls"),
        *("(ls; ls) 2>&1 | cat", "{ ls; }", "if ls; then ls; else echo no; fi", "ls |& cat", "ls 2>&-"),
        *("ls &>/dev/null", "echo x >&2", "cat </dev/null", ">/dev/null ls", "git >/dev/null status"),
        *(
            'grep "end$" x',
            'grep "a$|b" x',
            'echo "\\$HOME \\`x\\`"',
            "git log HEAD@{1}..HEAD@{0}",
            "echo {}",
        ),
        *(
            "git log HEAD~3",
            "echo a=b",
            "git --no-pager log",
            "ls app/[a-z]*.py",
            'echo "a\nb"',
            'echo " " ""',
        ),
        *("echo sudo rm -rf", "git log --grep push --force", "cat sudo", "git diff --output-indicator-new=x"),
    ]
    assert not others(build(POLICY), commands, "allow")


def test_anything_beyond_words_asks(build):
    commands = [
        *(
            "ls >> x",
            "ls >| x",
            "ls &> x",
            "cat < x",
            "ls <> x",
            "cat <<< x",
            "ls 2>&1 >x",
            "(ls) > x",
            "> x",
        ),
        *("ls {fd}>/dev/null", "ls && ls > x", "cat <<E\n$x\nE", "ls >/dev/null$X", "ls >/dev/tcp/a/1"),
        *(
            "echo $X",
            'echo "${X}"',
            "echo $((1))",
            "echo $[1]",
            "echo `ls`",
            "echo {a,b}",
            "echo {1..3}",
            "ls ~",
        ),
        *("echo $'a'", 'echo $"a"', "echo a=~", "ls ~root", 'echo "$\\\n(ls)"', "cat >(ls)", "echo $=X"),
        *("X=1", "X=1; ls", "X=1 ls", "export X=1", "ls &", "ls & ls", "for x in a; do ls; done", "((ls))"),
        *("ls() { cat; }; ls", "while ls; do ls; done", "[[ -f x ]]", "case a in a) ls;; esac", "coproc ls"),
        *("/bin/ls", "l?", "LS", "ls\\\nof", "ls\r", "ls\x00", "ls\x0bx", "ls *(e:x:)", "# only a comment"),
        *(
            "ls\n\\touch x",
            "echo a\\\n#b; touch x",
            "git status >/dev/null\\\nx",
            "ls \\ #; touch x",
            "{ls;}",
        ),
        *("git diff --outp=x", "git diff --output x", "git log -- --output=x", "git diff --ext-diff"),
        *("git diff --outpu[t]=x", "git diff *", "git -C x status", "npm test --script-shell=x", "env ls"),
        *(
            "pytest --basetemp=/",
            "sh -c ls",
            "timeout 5 ls",
            "ls | xargs cat",
            "git diff >/dev/null --output=x",
        ),
    ]
    assert not others(build(POLICY), commands, "ask")


def test_denied_however_it_is_written(build):
    commands = [
        *(
            "rm -fr x",
            "rm -r -f x",
            "rm x -Rvf",
            "rm --force --recursive x",
            "rm --rec --for x",
            "/bin/RM -rf x",
        ),
        *(
            "git push -f",
            "git -C x -c a=b push o m --force",
            "git push -uf o",
            "git push o +main",
            "rm.exe -rf x",
        ),
        *("env -u A B=1 timeout -s 9 5 nice -n 1 sudo x", "xargs -n 1 rm -rf", "find . -exec rm -rf {} +"),
        *(
            "bash -lc 'ls; sudo x'",
            "sh -o pipefail -c \"sh -c 'sudo x'\"",
            "eval 'sudo x'",
            "env -S 'sudo x'",
        ),
        *(
            "command sudo x",
            "exec sudo x",
            "time sudo x",
            "nohup sudo x &",
            "uv run sudo x",
            "ssh h 'sudo x'",
        ),
        *("echo $(sudo x)", 'echo "a `sudo x`"', "cat <(sudo x)", "X=$(sudo x)", "echo ${X:-$(sudo x)}"),
        *(
            "(sudo x)",
            "{ sudo x; }",
            "if ls; then sudo x; fi",
            "for a in $(sudo x); do ls; done",
            "X=1 sudo x",
        ),
        *(
            "f() { sudo x; }",
            "cat <<E\n$(sudo x)\nE",
            "sh <<'E'\nsudo x\nE",
            "bash <<< 'sudo x'",
            "ls > $(sudo x)",
        ),
        *(
            "ls\n\\sudo x",
            "su\\\ndo x",
            "s'u'\"do\"",
            "rm >/dev/null -rf x",
            "rm -rf $X",
            "sudo x; echo 'open",
        ),
        *("cat <<E | sudo x\na\nE", "cat <<E\na\nE\nsudo x", "[[ $(sudo x) ]]", "echo $((1 + $(sudo x)))"),
    ]
    assert not others(build(POLICY), commands, "deny")


def test_a_denial_that_cannot_be_evaluated_asks_and_takes_no_grant(build):
    policy = build(POLICY, default_policy="auto_approve", on_timeout="approve")
    for command in [
        *(
            "$X",
            "$(echo sudo) x",
            "/bin/su?o x",
            "{sudo,x}",
            "$'sudo' x",
            "rm $FLAGS x",
            "git $X",
            "echo 'open",
        ),
        *("echo x | sh", 'sh -c "$X"', "xargs rm", "cat <<E\n`sudo x`\nE", "echo ${X:-`sudo x`}", "env $X"),
        *(
            "echo `echo \\`sudo x\\``",
            "env " * 20 + "sudo x",
            "echo " + "$(echo " * 20 + ")" * 20,
            5,
            [],
            ["a", 1],
        ),
    ]:
        verdict = policy.run(command)
        assert (verdict.action, verdict.entry) == ("ask", 'rules."never"'), command
        assert not verdict.grantable and not verdict.approves_on_timeout, command
    assert policy.call("Bash").action == "ask"


def test_a_mention_is_no_match(build):
    commands = [
        *(
            "man sudo",
            "rm -r x",
            "rm -f x",
            "rm -- -rf",
            "git commit -m 'git push --force'",
            "command -v sudo",
        ),
        *(
            "git commit -m push --force",
            "git push --force-with-lease",
            "cat <<'E'\nsudo $(sudo x)\nE",
            "echo $X",
        ),
        *(
            "git commit -m \"$(cat <<'E'\nsudo (x) isn't run\nE\n)\"",
            "for sudo in a; do ls; done",
            "sh x.sh --no-sudo",
        ),
        *(
            "find . -name sudo -exec rm {} +",
            "timeout 5 echo sudo",
            "ls # sudo",
            "rm ./$X",
            "cat > x <<E\n a $B\nE",
        ),
    ]
    policy = build(POLICY, default_policy="auto_approve")
    assert not others(policy, commands, "allow")
    assert not others(policy, ["sh x.sh sudo"], "ask")  # A script may start what it is given.


@pytest.mark.parametrize(
    ("pattern", "denied", "spared"),
    [
        ("kubectl delete", "kubectl -n prod delete pod x", "kubectl get delete"),
        ("find -delete", "find . -name x -delete", "find . -depth -ls"),
        ("terraform apply -auto-approve", "terraform apply --auto-approve=true", "terraform apply"),
        ("rm -rf /", "rm -fr a //", "rm -rf /tmp/x"),
        ("rm -r ~", 'rm -r "$HOME"/', "rm -r ~/x"),
        ("dd of=/dev/*", "dd if=x of=/dev/sda", "dd if=/dev/zero of=x"),
        ("curl -X DELETE", "curl u -XDELETE", "curl -X GET u"),
        ("kubectl --context=prod", "kubectl get x --context prod", "kubectl --context=dev get x"),
        ("kubectl --context prod", "kubectl get x --context=prod", "kubectl --context=dev get x"),
        ("curl | sh", "curl u | tee x | sudo bash -s a", "curl u | cat; sh x.sh"),
    ],
)
def test_other_denials(build, pattern, denied, spared):
    policy = build(rules("always_deny", pattern), default_policy="auto_approve")
    assert (policy.run(denied).action, policy.run(spared).action) == ("deny", "allow")


def test_a_rule_can_spell_out_what_would_ask(build):
    policy = build(
        rules("auto_approve", "sed -i", "./gradlew test", "sudo systemctl status", "timeout", "ls")
    )
    allowed = ["sed -i s/a/b/ x", "./gradlew test", "sudo systemctl status x", "timeout 5 ls"]
    assert not others(policy, allowed, "allow")
    assert not others(policy, ["sed -i 'w y' x", "gradlew test", "sudo ls", "timeout 5 rm x"], "ask")


def test_an_argv_list_is_words_and_never_syntax(build):
    policy = build(POLICY)
    argv = ["echo", "$(sudo x)", ";", "it's", "*", "~"]
    assert policy.run(argv).parts == policy.run(shlex.join(argv)).parts
    assert policy.run(argv).action == "allow"
    assert policy.run(["bash", "-lc", "sudo x"]).action == "deny"
    assert policy.run("git", args=["push", "-f"]).action == "deny"
    assert policy.run("ls", env={"PATH": "."}).action == "ask"


def test_commands_in_another_argument(build):
    policy = build(POLICY.replace("commands =", 'argument = "cmd"\ncommands ='))
    assert policy.call("Bash", cmd="ls").action == "allow"
    assert policy.call("Bash", cmd="ls; sudo x").action == "deny"
    assert policy.call("Bash", cmd="ls", command="ls").action == "ask"


def test_each_command_is_a_part_even_without_rules(build):
    def parts(command):
        return [(part.words, part.plain) for part in build().run(command).parts]

    assert parts("make 'a b' | tee x") == [(("make", "a b"), True), (("tee", "x"), True)]
    assert parts("make > x; make $X y") == [(("make",), False), (("make",), False)]
    assert parts("git diff --output=x") == [(("git", "diff", "--output=x"), False)]
    assert parts("caffeinate rm x") == [(("caffeinate", "rm", "x"), False), (("rm", "x"), False)]
    assert parts("uv run pytest")[0] == (("uv", "run", "pytest"), True)
    assert parts("$X") == [(None, False)]


def test_a_long_line_is_read_to_its_end(build):
    policy, line = build(POLICY), "".join(f"echo '审批{n}' && ls\n" for n in range(1500))
    assert len(policy.run(line).parts) == 3000
    assert (policy.run(line).action, policy.run(line + "sudo x").action) == ("allow", "deny")


def test_threads_get_the_same_verdicts(build):
    policy = build(POLICY + '[[rules]]\nwhen = "size(args.command) > 40"\npolicy = "require_approval"')
    commands = [case["command"] for case in CASES] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(policy.run, commands)) == [policy.run(command) for command in commands]


def test_too_many_pipes_ask_without_being_parsed(build):
    policy = build(POLICY, default_policy="auto_approve")
    assert policy.run("ls | " * 400 + "sudo x").action == "deny"
    assert policy.run("cat <<'E'\n" + "<td> | </td>\n" * 50_000 + "E\nsudo x").action == "deny"
    for line in ("ls | " * 200_000, "cat " + "a `>&2" * 200_000):
        verdict = policy.run(line)
        assert (verdict.action, verdict.grantable, len(verdict.parts)) == ("ask", False, 1)


@pytest.mark.parametrize("count", [100, 600, 20_000], ids=["parsed", "too many redirects", "too long"])
def test_padding_loses_no_denial(build, count):
    policy, padding = build(POLICY), "".join(f"echo {n} > out{n}.txt\n" for n in range(count))
    assert policy.run(f"sudo x\n{padding}").action == "deny"
    assert policy.run(f"sh -c '{padding}sudo x'").action == "deny"
    assert policy.run(padding).action != "deny"


def test_characters_on_which_the_parser_would_crash(build):
    policy = build(POLICY)
    assert policy.run("echo {\U00031860 {\U0010fffd").parts[0].words == ("echo", "{\U00031860", "{\U0010fffd")
    assert policy.run("[[ " + "é(" * 6000 + " &&").action == "ask"


def test_a_line_too_long_to_parse_asks_and_loses_no_denial(build):
    rules = [
        {"commands": ["echo"], "policy": "auto_approve"},
        {"commands": ["git push", "sh", "python"], "policy": "always_deny"},
        {"paths": "**/*.pem", "policy": "always_deny"},
    ]
    policy, script = build(rules=[rule | {"tools": "Bash"} for rule in rules]), "echo format push\n" * 20_000
    verdict = policy.run(script, "/code")
    assert (verdict.action, verdict.grantable, verdict.unread) == ("ask", False, True)
    for end in ("git -C a push", "/bin/g'i't pu\\sh", "bash a", "python3.12 a", "cat a/B.PEM"):
        assert policy.run(script + end, "/code").action == "deny", end
    assert policy.run(["ssh", "a", script + "git push"], "/code").action == "deny"
