"""What `coding` lets run, each beside its dangerous neighbours. Judged commands are never run."""

import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nodgate import disk
from nodgate.policy.call import Call
from nodgate.policy.files import Files
from nodgate.policy.shell.find_results import handed_over
from nodgate.policy.shell.words import Word

KINDS = {
    "xargs": (
        """
        find . -name '*.py' | xargs wc -l
        find src tests -type f | xargs grep -n total | head
        find . -type f \\( -name '*.py' -o -iname '*.MD' \\) -not -path '*/old/*' 2>/dev/null | xargs cat
        cd src && find . -type f -print0 | xargs -0 -r head -n 3
        find . -type f | xargs ls -l
        """,
        """
        find . -type f | xargs cat
        find . -name '*.py' -o -name '.e*' | xargs cat
        find . ! -name '*.py' | xargs cat
        find . ! ! -name .env | xargs cat
        find . -name '.en\\v' | xargs cat
        find . -print -name '*.py' | xargs cat
        find . -name '*.py' , -name .env | xargs cat
        find .env | xargs cat
        find ../.. -name '*.py' | xargs cat
        find -L src | xargs cat
        find src -printf '.env ' | xargs cat
        find src 2>&1 | xargs cat
        find src |& xargs cat
        find src; xargs cat
        (echo .env; find src) | xargs cat
        if echo .env; then find src; fi | xargs cat
        find src | sed s/.*/.env/ | xargs cat
        find src | xargs cat; echo .env | xargs cat
        find src | xargs cat .env
        find src | xargs cat $X
        find src | xargs cat > out
        find src | xargs -0 cat
        find src | xargs -a list cat
        find src | xargs -I{} cat {}/../.env
        find . -name shop | xargs grep -r KEY
        find src | xargs wc --files0-from
        find src | xargs ./cat
        find src | xargs rm
        find src | xargs uniq
        find src | xargs sed -n
        find src | xargs timeout 5
        find src | xargs sh -c
        """,
    ),
    "-exec": (
        r"""
        find . -name '*.py' -exec grep -l /api/orders {} \;
        find src tests -type f -exec wc -l {} + | sort -n
        find . -type f -exec basename {} ';'
        """,
        r"""
        find . -type f -exec cat {} +
        find . -name '*.py' -o -exec cat {} +
        find . ! -exec cat {} +
        find . -name -exec cat {} +
        find .. -name shop -exec grep -r KEY {} +
        find ../.. -name '*.py' -exec cat {} +
        find src -exec cat .env {} +
        find src -exec cat {} .env \;
        find src -exec cat {}/../.env \;
        find src -exec cat * {} +
        find src -exec cat {} + -delete
        find src -exec cat {} \; -exec rm {} \;
        find src -delete -exec cat {} +
        find src -fprint out -exec cat {} +
        find src -execdir cat {} +
        find src -exec rm {} +
        find src -exec ./cat {} +
        find src -exec {} \;
        find src -exec sh -c cat {} \;
        find src -exec wc --files0-from {} \;
        find src -exec cat {} + > out
        """,
    ),
    "braces": (
        """
        head -5 src/{app,util}.py
        grep -n total ./{src,tests}/*.py README.md
        """,
        """
        cat ./{README.md,.env}
        cat ./.{e,x}n*
        cat ./.env{,.example}
        cat src/{app.py,../../../x}
        cat src/{.,x}./{.,x}./../x
        cat src/{a..c}
        cat {README.md,x}
        grep ./{x,.env} README.md
        grep -r src/{a,b}
        grep -e ./{x,.env} README.md
        uniq src/{app,util}.py
        ./{ls,x}
        cd src/{a,b} && cat x
        """,
    ),
    "&>": (
        """
        ls src &>/dev/null && echo there
        cd src &>/dev/null && ls
        """,
        """
        sh -c 'echo &>/dev/null touch x'
        echo &>>/dev/null touch x
        cd src/a &>/dev/null && cat ../../../x
        """,
    ),
    "values": (
        """
        grep -rn --include=*.py total .
        find . -name *.rs
        sed -n -e /total/p -e 1p src/*.py
        awk -F, -v n=1 '{print $n}' src/*.py
        cut -f1 -d / README.md
        jq -r --arg name x '.[$name]' package.json
        xxd -l 64 -p README.md
        npm ls --depth=0 --json
        """,
        """
        awk -F R* src/app.py
        awk --field-separator -v 'BEGIN{system("x")}'
        sed -e p -e s,a,*, src/app.py
        sed --expression=s,a,*, src/app.py
        grep -v --label ./{a,b} .env
        xxd -r -p -c ./{a,hex,CLAUDE.md}
        xxd -r -p -- -l out
        xxd -o -l .env
        git branch --format x/{a,b}
        column -os .env
        cut -f1 --output-delimiter -d .env
        paste --delimiters -d .env
        jq -R '-1,.' .env
        jq -n '-1,env.KEY'
        jq -n --rawfile -r .env '$ARGS'
        jq -n --arg a b x*
        npm ls --logs-dir='~/made'
        pip list --cache-dir '~/made'
        strings @options
        shasum +check list
        hexdump -fsecrets.json README.md
        git blame -wSsecrets.json README.md
        """,
    ),
    "[[": (
        """
        [[ -f README.md ]] && cat README.md
        if [[ ! -d "my docs" || -e 'src/app.py' ]]; then ls; fi
        [[ -f .env ]] 2>/dev/null || echo none
        """,
        """
        [[ -f .env ]] && cat .env
        [[ -f /etc/passwd ]]
        [[ -f a || -f '../../b' ]]
        [[ -f a ]] && rm a
        [[ -f a ]] > out
        [[ -f a ]] &
        [[ -f $(id) ]]
        [[ -f "$HOME" ]]
        [[ -v 'a[$(id)]' ]]
        [[ -f a && 'a[$(id)]' -eq 1 ]]
        while [[ -f a ]]; do ls; done
        """,
    ),
    "tar": (
        """
        tar -tzf dist/shop.tar.gz | head
        tar tvf shop.tar shop/setup.py
        """,
        """
        tar -xzf dist/shop.tar.gz
        tar -tf shop.tar -x
        tar -tf shop.tar --index-file=out
        tar tf shop.tar --checkpoint-action=exec=id
        tar -tf shop.tar -I id
        tar -tf shop.tar -T list
        tar -tf host:shop.tar
        tar -tf *.tar
        tar -tf ../../shop.tar
        """,
    ),
    "yq": (
        """
        yq '.services.web.environment' compose.yml
        yq eval -o=json '.jobs | keys' ci.yml
        cat ci.yml | yq -r '.steps[] | select(.name == "test") | .run'
        """,
        """
        yq -i '.a = 1' ci.yml
        yq -yi . ci.yml
        yq --in-pl -y . ci.yml
        yq -s .name ci.yml
        yq --from-file steps ci.yml
        yq steps.yq ci.yml
        yq .env
        yq . secrets.yaml
        yq . *.yml
        yq -n env
        yq '$ENV' ci.yml
        yq '.a | strenv(KEY)' ci.yml
        yq e 'load_str("/etc/passwd")' ci.yml
        yq 'eval(.code)' ci.yml
        yq 'system("id")' ci.yml
        """,
    ),
    "where": ("where node", "where /r /home key\ngo version"),
}


def actions(policy, lines, cwd):
    return {line: policy.run(line, cwd).action for line in map(str.strip, lines.strip().splitlines())}


@pytest.mark.programs("find")
@pytest.mark.parametrize("kind", KINDS)
def test_it_runs_but_its_neighbours_ask(coding, workspace, kind):
    for lines, action in zip(KINDS[kind], ("allow", "ask"), strict=True):
        found = actions(coding, lines, workspace)
        assert found == dict.fromkeys(found, action)


@pytest.mark.parametrize("name", ["a .env b.py", "node_modules/a .env b.py", ".ssh/a.py"])
@pytest.mark.programs("find")
def test_xargs_asks_once_a_file_would_lead_it_to_a_secret(coding, workspace, name):
    (workspace / name).parent.mkdir(exist_ok=True)
    (workspace / name).touch()
    assert coding.run("find . -name '*.py' | xargs cat", workspace).action == "ask"
    whole = coding.run("find . -name '*.py' -print0 | xargs -0 cat", workspace)
    assert whole.action == ("allow" if " " in name else "ask")


@pytest.mark.programs("find")
def test_xargs_asks_for_symlinks_and_for_files_that_cannot_be_listed(coding, workspace, monkeypatch):
    (workspace / "src/link.py").symlink_to("../.env")
    assert coding.run("find src | xargs cat", workspace).entry == "coding.secrets"
    line = "find src -type f | xargs cat"
    assert coding.run(line, workspace).action == "allow"
    assert coding.run(line, workspace / "elsewhere").action == "ask"
    monkeypatch.setattr(disk, "MAX_LISTED", 1)
    assert coding.run(line, workspace).action == "ask"


def test_a_file_can_change_an_option_that_is_a_glob(coding, workspace):
    line = "grep -r KEY . --exclude=.e*"
    assert coding.run(line, workspace).action == "allow"
    (workspace / "--exclude=.else").touch()
    assert coding.run(line, workspace).action == "ask"


@pytest.mark.programs("find")
def test_find_prunes_nothing_above_its_least_depth(coding, workspace):
    (workspace / "src/a.key").touch()
    for test, action in {"-maxdepth 9": "allow", "-mindepth 2": "ask"}.items():
        line = f"find . -name src -prune -o {test} -name '*.key' -exec cat {{}} +"
        assert coding.run(line, workspace).action == action


def test_paths_that_a_host_changes_before_it_uses_them(coding, workspace):
    assert coding.call("read_file", workspace, file_path="%2Eenv").action == "ask"
    assert coding.call("read_file", workspace, file_path="a%20b.txt").action == "allow"
    for path, old, action in (
        ("src/app.py", "a", "allow"),
        ("tasks.json", "a", "ask"),
        ("new.py", "", "allow"),
    ):
        assert coding.call("replace", workspace, file_path=path, old_string=old).action == action


@pytest.mark.parametrize(
    ("tool", "own", "ignored"),
    [
        ("Grep", {"path": "src"}, {"dir_path": "src"}),
        ("grep_files", {"path": "src"}, {"dir_path": "src"}),
        ("grep_search", {"dir_path": "src"}, {"path": "src"}),
        ("grep_search", {"include_pattern": "*.py"}, {"include": "*.py"}),
        ("read_many_files", {"include": ["src/*.py"]}, {"include": ["**/*"], "path": "src"}),
        ("read_many_files", {"include": ["!x", "*.py"]}, {"include": ["!(x)/*", "*.py"]}),
    ],
)
def test_only_a_tools_own_arguments_make_its_search_smaller(coding, workspace, tool, own, ignored):
    (workspace / "tests/server.key").touch()
    assert [coding.call(tool, workspace, **given).action for given in (own, ignored)] == ["allow", "ask"]


@pytest.mark.programs("find")
def test_only_what_find_prints_counts_towards_the_limit(coding, workspace, monkeypatch):
    for number in range(30):
        (workspace / f"node_modules/a/{number}.py").mkdir(parents=True)
    monkeypatch.setattr(disk, "MAX_LISTED", 25)
    tests = {"-not -path '*/node_modules/*'": "allow", "-maxdepth 2": "allow", "": "ask"}
    tests |= {"-name node_modules -prune -o": "allow", "-path ./node_modules -prune -o": "allow"}
    for test, action in (tests | {"! -path '*/node_modules/*' -name x -o": "ask"}).items():
        assert coding.run(f"find . {test} -name '*.py' | xargs cat", workspace).action == action, test


@pytest.mark.parametrize("words", ["-delete", "-fprint x", "-name a -exec touch x ;", "-name -name -delete"])
def test_a_file_check_runs_no_action_of_find(workspace, words):
    before = set(workspace.rglob("*"))
    assert disk.Disk().answer("find", str(workspace), ".", *words.split()) is None
    assert set(workspace.rglob("*")) == before


@pytest.mark.programs("find")
def test_a_rule_for_find_allows_no_action_unless_it_says_so(build, workspace):
    line = "find src -exec cat {} +"
    for commands, action in {"find,cat": "ask", "find -exec": "ask", "find -exec,cat": "allow"}.items():
        policy = build(rules=[{"commands": commands.split(","), "policy": "auto_approve"}])
        assert policy.run(line, workspace).action == action, commands


def test_a_deny_sees_into_braces(build):
    policy = build(rules=[{"commands": ["cp a/x a/y"], "policy": "always_deny"}])
    assert [policy.run(line).action for line in ("cp a/{x,y}", "cp a/{y,x}")] == ["deny", "ask"]


def test_a_deny_still_sees_that_xargs_adds_words(build, workspace):
    rule = {"tools": ["Bash"], "commands": ["cat src/app.py"], "policy": "always_deny"}
    policy = build(presets=["coding"], workspaces=[str(workspace)], rules=[rule])
    assert policy.run("find src | xargs cat", workspace).action == "ask"


@pytest.mark.programs("find")
def test_real_find_prints_no_path_that_was_not_judged(workspace):
    (workspace / "src/link.py").symlink_to("../tests")
    pieces = ["-name *.py", "-iname *.M?", "-name .[e]*", "-type f", "-type l", "-path */src/*", "-o", "!"]
    pieces += ["( -name a* -o -type d )", "! ( -name *.py -type f )", "-a", "-maxdepth 1", "-print"]
    pieces += ["! -path */src/*", "-not -path src/*", "! -path */src", "-maxdepth 2", "( -maxdepth 3 )"]
    pieces += ["-name src -prune -o", "-path ./src -prune -o", "-path *c -prune -o", "-prune", "-path src/a*"]
    pieces += ["-mindepth 2"]
    rng, compared = random.Random(5), 0
    for _ in range(600):
        words = " ".join(["find", rng.choice([".", "src/ tests"]), *rng.choices(pieces, k=3)]).split()
        judged = handed_over([Word(word) for word in words[1:]], True, str(workspace), Files())
        if judged is not None:
            printed = subprocess.run(words, cwd=workspace, capture_output=True, text=True).stdout.split()
            assert set(map(os.path.normpath, printed)) <= set(map(os.path.normpath, judged)), words
            compared += bool(printed)
    assert compared > 50


def test_tools_that_only_talk_or_delegate(coding, workspace):
    for tool in ("Task", "Agent"):
        assert coding.call(tool, workspace, prompt="Find the tests").action == "allow"
        assert coding.call(tool, workspace, prompt="x", isolation="worktree").action == "ask"
        assert coding.call(tool, workspace, prompt="x", mode="bypassPermissions").action == "ask"
    assert coding.call("ask_user", workspace, questions=[]).action == "allow"
    assert coding.call("update_topic", workspace, title="Tests").action == "allow"
    assert coding.call("Skill", workspace, skill="release").action == "ask"


def test_a_slow_call_holds_up_no_other():
    begun, go_on = threading.Event(), threading.Event()

    class Slow(dict):
        def values(self):
            begun.set()
            go_on.wait()
            return ["Slow"]

    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(lambda: Call("t", Slow(), "a", None, Files()).text)
        try:
            assert begun.wait(10)
            assert (
                pool.submit(lambda: Call("t", {"a": "Quick"}, "a", None, Files()).text).result(10) == "quick"
            )
        finally:
            go_on.set()
    assert slow.result() == "slow"
