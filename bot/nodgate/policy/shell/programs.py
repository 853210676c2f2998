"""What is known of common programs: which options write or execute, and which words are files."""

import re
from typing import Literal


class Program:
    """Options are written with spaces between them. Any word that is not explained here may be a file."""

    def __init__(
        self,
        *,
        unsafe: str = "",
        flags: str | None = None,
        text: str = "",
        valued: str = "",
        script: str | None = None,
        safe_script: str | None = None,
        safe_words: str | None = None,
        operands: int | None = None,
        listing: str = "",
        reads: Literal["nothing", "names", "content"] = "content",
        here: Literal["never", "by default", "always"] = "never",
        recursive: str | bool = False,
        whole_options: bool = False,
        same: str = "",
    ) -> None:
        self.unsafe = frozenset(unsafe.split())
        """Options and subcommands that write, execute, or read files that the line does not name."""
        self.text = frozenset(text.split())
        """Options whose value is no file."""
        self.valued = self.text | frozenset(valued.split())
        self.flags = None if flags is None else self.valued | frozenset(flags.split())
        """If given, any option but these and the valued ones is unsafe."""
        self.script = None if script is None else frozenset(script.split())
        """The first operand is a pattern or script, unless one of these options is there."""
        self.safe_script = re.compile(safe_script, re.DOTALL) if safe_script else None
        self.safe_words = re.compile(safe_words, re.DOTALL) if safe_words else None
        """Any other word is unsafe, and so is a glob."""
        self.operands = operands
        """With more operands than this it writes, unless one of the `listing` options is there."""
        self.listing = frozenset(listing.split())
        self.reads = reads
        self.here = here
        """When it works on the current folder."""
        self.recursive = recursive if isinstance(recursive, bool) else frozenset(recursive.split())
        self.whole_options = whole_options
        """Whether `-abc` is one option, not three."""
        self.same = {name: group.split("=")[0] for group in same.split() for name in group.split("=")}
        """Other spellings of an option."""
        known = self.unsafe | self.valued | frozenset(self.same)
        self.abbreviations = {
            name[:length] for name in known if name.startswith("--") for length in range(3, len(name))
        } - known


def _sed_script() -> str:
    def regex(mark: str) -> str:
        return rf"(?:[^{mark}\\\[\n]|\\[^\n]|\[\^?+(?:\[:\w+:\]|[^\]\[{mark}\n])++\])*+"

    address = rf"(?:[+~]?\d++(?:~\d++)?|\$|/{regex('/')}/I?)"
    swaps = (rf"s[{m}]{regex(m)}[{m}](?:[^{m}\\\n]|\\[^\n])*+[{m}][gpiI\d]*+" for m in "/|#,:@")
    action = rf"(?:[pPdDqQnNl=]|{'|'.join(swaps)}) *+(?=[;}}\n]|\Z)"
    return rf"(?:[ ;}}\n]|(?:{address}(?:, *+{address})?)? *+!? *+(?:\{{|{action}))*+"


_AWK_SCRIPT = (
    r"(?!.*(?:system|getline|ENVIRON|ARG[VC]|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)))(?:(?!print).)*+(?:print[^>]*+)?"
)
# Two programs go by this name, and to one of them any operand may be an expression, a script or a file.
_YQ_WORDS = (
    r"-[rceyYPNM]|-o(?:=?(?:json|yaml))?|--version|eval|eval-all"
    r"|(?!-|.*\.(?i:yq|lua)\Z)(?:(?<![.\d])\.[A-Za-z_]\w*+"
    r"|(?!(?i:load|env|eval|system|import|include|modulemeta)|\\\().)*+"
)
TAR_LISTS = re.compile(r"-?[vzjJ]*+t[vzjJ]*+f")
_CONTEXT = "-A -B -C -m -e --after-context --before-context --max-count --regexp"
_GIT_UNSAFE = (
    "--output --ext-diff --textconv --filters --no-index --exec --upload-pack --receive-pack --template "
    "--config --extcmd --open-files-in-pager --output-directory --pathspec-from-file --stdin "
    "--end-of-options"
)
_GIT_TEXT = "--grep --author --since --until --after --before --date --skip --max-count --diff-filter -S -G"
_GIT_REFS = "--contains --no-contains --merged --no-merged --points-at"

_NO_FILES = Program(reads="nothing")
_FILTER = Program()
_NAMES = Program(reads="names")
_SUM = Program(unsafe="-c --check")
_TEST = Program(reads="names", unsafe="-v -R -t", whole_options=True)
_AWK = Program(flags="", text="-F -v", script="-f", safe_script=_AWK_SCRIPT)
_GREP = Program(
    unsafe="--context -X",  # Versions differ in whether a value follows.
    text=f"{_CONTEXT} -d -D --directories --devices --include --exclude --exclude-dir --label "
    "--binary-files --group-separator",
    valued="-f --file --exclude-from",
    script="-e -f --regexp --file",
    recursive="-r -R -d --recursive --dereference-recursive --directories",
    same="-r=--recursive -R=--dereference-recursive",
)
_NODE_PACKAGES = Program(
    unsafe="--script-shell --node-options --userconfig --globalconfig --shell --call", here="always"
)
_NPM_LIST = Program(
    flags="-a -g -l -p --all --global --long --parseable --json --depth --omit --include "
    "--prod --production --dev",
    here="always",
)
_HISTORY = Program(
    unsafe=_GIT_UNSAFE,
    text=f"{_GIT_TEXT} -n --committer --exclude --decorate-refs --diff-algorithm --src-prefix --dst-prefix "
    "--stat-width",
    valued="-L",
    here="always",
    same="--cached=--staged --stat --decorate --text",
)

OTHER = Program(here="always")
GIT = Program(unsafe=_GIT_UNSAFE, here="always")
PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(
        ("echo", "pwd", "true", "false", ":", "whoami", "id", "uname", "nproc", "sleep", "seq", "tr"),
        _NO_FILES,
    ),
    **dict.fromkeys(("which", "basename", "dirname", "command", "uptime"), _NO_FILES),
    **dict.fromkeys(("ps", "pgrep", "pkill", "kill", "killall", "taskkill", "wait", "export"), _NO_FILES),
    **dict.fromkeys(("cat", "nl", "tac", "rev", "cmp", "comm", "od", "fold"), _FILTER),
    **dict.fromkeys(("mkdir", "rmdir", "touch", "ln", "tee", ), _FILTER),
    **dict.fromkeys(("ruff", "mypy", "black"), Program(here="always")),
    **dict.fromkeys(("stat", "realpath", "readlink", "cd", "pushd", "df"), _NAMES),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum"), _SUM),
    **dict.fromkeys(("npm ls", "npm list", "npm why", "npm explain"), _NPM_LIST),
    "gh": Program(here="always", text="-t -b --title --body --description --notes --comment --jq --search"),
    "type": _FILTER,  # On Windows it prints files.
    "shasum": Program(unsafe="-c --check", safe_words=r"(?!\+).*"),
    "strings": Program(safe_words=r"(?!@).*"),
    "hexdump": Program(unsafe="-f --format-file"),
    **dict.fromkeys(("cp", "scp"), Program(recursive="-r", same="-r=-R=-a=--recursive=--archive")),
    **dict.fromkeys(("awk", "gawk", "mawk"), _AWK),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("npm", "pnpm", "yarn"), _NODE_PACKAGES),
    **dict.fromkeys(("test", "["), _TEST),
    **dict.fromkeys(("head", "tail"), Program(text="-n -c")),
    **dict.fromkeys(("chmod", "chown"), Program(same="-R=--recursive")),
    **dict.fromkeys(("git log", "git show", "git diff", "git rev-list", "git stash"), _HISTORY),
    "git shortlog": Program(unsafe=_GIT_UNSAFE, text=_GIT_TEXT, here="always"),
    "mv": Program(recursive=True),
    "diff": Program(unsafe="-l --paginate", recursive=True),
    "nodgate": Program(valued="-c --config", here="always"),
    "pip": Program(unsafe="--python --log --log-file --local-log -o -u --outdated --uptodate", here="always"),
    "printf": Program(reads="nothing", unsafe="-v", script="", safe_script=r"(?:[^%]|%[-\d.]*+[s%])*+"),
    "date": Program(unsafe="-s -f --set --file", text="-d --date", script="", safe_script=r"\+.*"),
    "ls": Program(reads="names", here="by default", text="--ignore --hide"),
    "du": Program(reads="names", here="by default", unsafe="-X --exclude-from --files0-from",
                  text="-d --max-depth --exclude"),
    "tree": Program(reads="names", here="always",
                    unsafe="-o -R -l -H --fromfile --fromtabfile --info --infofile --gitfile"),
    "wc": Program(unsafe="--files0-from"),
    "cut": Program(text="-d -f -c -b --delimiter --fields"),
    "paste": Program(text="-d"),
    "column": Program(text="-s"),
    "file": Program(unsafe="-C -f -m -p -z -Z --compile --files-from --magic-file --preserve-date "
                    "--uncompress"),
    "sort": Program(unsafe="-o -T --output --temporary-directory --compress-program --files0-from",
                    text="-k -t"),
    "uniq": Program(text="-f -s -w", operands=1),
    "xxd": Program(flags="-p -r -u -b -e -i -a", text="-l -s -c -g", operands=1, whole_options=True),
    "base64": Program(unsafe="-o --output"),
    "jq": Program(
        flags="-r -c -e -s -n -j -a -S -C -M -R --raw-output --compact-output --exit-status --slurp "
        "--null-input --join-output --sort-keys --raw-input --tab --arg --argjson --version",
        text="--indent", script="-f --from-file",
        safe_script=r"(?!.*(?<![.\w])(?:env|ENV|import|include|modulemeta)\b).*",
    ),
    "sed": Program(unsafe="-i -I -f -l --in-place --file --line-length", text="-e --expression",
                   script="-e -f --expression --file", safe_script=_sed_script()),
    "rg": Program(
        unsafe="--pre --hostname-bin -z --search-zip --ignore-file --type-add",
        text=f"{_CONTEXT} -g -t -T -r -j -M -E -d --context --glob --iglob --type --type-not --replace "
        "--threads --max-columns --encoding --max-depth --maxdepth --max-filesize --sort --sortr --color "
        "--colors --engine --context-separator --path-separator --field-match-separator --pre-glob "
        "--field-context-separator --dfa-size-limit --regex-size-limit --hyperlink-format --type-clear",
        valued="-f --file",
        script="-e -f --regexp --file --files",
        recursive=True,
    ),
    "find": Program(
        unsafe="-exec -execdir -ok -okdir -delete -fprint -fprint0 -fprintf -fls -files0-from",
        text="-name -iname -path -ipath -wholename -regex -iregex -type -maxdepth -mindepth -size -mtime "
        "-mmin -perm -user -printf",
        reads="names",
        here="by default",
        whole_options=True,
    ),
    "fd": Program(unsafe="-x -X -l --exec --exec-batch --list-details --ignore-file", reads="names",
                  here="always", text="-e -t -d -E --extension --type --max-depth --exclude"),
    "rm": Program(recursive="-r", same="-r=-R=--recursive -f=--force"),
    "tar": Program(unsafe="-I -F --to-command --use-compress-program --checkpoint-action --rsh-command "
                   "--info-script --new-volume-script", recursive=True),
    # An archive named `host:file` is fetched through a remote shell.
    "tar -t": Program(safe_words=rf"{TAR_LISTS.pattern}|[^-:][^:]*+|-", recursive=True),
    "yq": Program(safe_words=_YQ_WORDS),
    "zip": Program(unsafe="-T --unzip-command", recursive="-r"),
    "rsync": Program(unsafe="-e --rsh --rsync-path", recursive=True),
    "curl": Program(unsafe="-o -O -T -K -D -c --output --remote-name --remote-name-all --upload-file "
                    "--config --dump-header --cookie-jar --trace --trace-ascii --stderr",
                    text="-X -A -u"),
    "make": Program(unsafe="-f -E --file --makefile --eval", here="always"),
    "go": Program(unsafe="-exec -toolexec -vettool -ldflags", here="always", whole_options=True),
    "cargo": Program(unsafe="--config", here="always"),
    "pytest": Program(unsafe="--basetemp --junitxml --junit-xml --pastebin", text="-k -m", here="always"),
    "git commit": Program(unsafe=_GIT_UNSAFE, text="-m --message", here="always"),
    "git rebase": Program(unsafe=f"{_GIT_UNSAFE} -x", here="always"),
    "git clone": Program(unsafe=f"{_GIT_UNSAFE} -u -c", here="always"),
    "git push": Program(unsafe=_GIT_UNSAFE, here="always", same="--force=-f --delete=-d"),
    "git clean": Program(here="always", same="-f=--force"),
    "git reset": Program(unsafe=_GIT_UNSAFE, here="always", same="--hard"),
    "git grep": Program(unsafe=f"{_GIT_UNSAFE} -O --untracked --no-exclude-standard", valued="-f",
                        text=f"{_CONTEXT} --context --max-depth --threads", script="-e -f", here="always",
                        same="-a=--text"),
    "git branch": Program(
        unsafe="-d -D -m -M -c -C -f -u -t --delete --move --copy --force --set-upstream-to --unset-upstream "
        "--edit-description --track --no-list --no-points-at",
        text="--sort --format", operands=0, listing=f"-l --list {_GIT_REFS}", here="always",
    ),
    "git tag": Program(unsafe="-d -a -s -f -m -F -u -v -e --delete --annotate --sign --force --verify "
                       "--message --file --local-user --trailer --cleanup --no-points-at",
                       text="--sort --format", operands=0, listing=f"-l --list {_GIT_REFS}", here="always"),
    "git remote": Program(unsafe="add rename remove rm set-head set-branches set-url show prune update",
                          here="always"),
    **dict.fromkeys(("git check-ignore", "git ls-files"),
                    Program(unsafe=f"{_GIT_UNSAFE} -X --exclude-from --exclude-per-directory --eol",
                            reads="names", here="always", same="--exclude")),
    "git symbolic-ref": Program(unsafe="-d -m --delete", operands=1, here="always"),
    "git reflog": Program(unsafe=f"{_GIT_UNSAFE} expire delete drop write", text=_GIT_TEXT, here="always"),
    "git config": Program(unsafe="-e -f --edit --file --unset --unset-all --add --replace-all "
                          "--rename-section --remove-section edit", operands=1, here="always"),
}  # fmt: skip
