"""Hosts spell one tool's name in several ways. What restricts a tool holds for all of them."""

import re
import unicodedata

MCP_PREFIX = re.compile(r"mcp(?:__?|:)")
ORIGIN = re.compile(r"^(?:claude_ai_|plugin_[^.]+?(?<!_)_(?=[^_.]+(?:\.|__)))")
"""Claude Code puts where a server comes from before its name."""
_SEPARATORS = re.compile(r"[\W_]+")


def folded(tool: str) -> str:
    """The same for `prod-db.query`, `Prod_DB.query`, `mcp__prod_db__query` and `mcp_prod_db_query`."""
    name = unicodedata.normalize("NFKC", tool).casefold()
    prefix = MCP_PREFIX.match(name)
    return _SEPARATORS.sub("_", ORIGIN.sub("", name[prefix.end() if prefix else 0 :]))


def spelt_as(tool: str, text: str) -> str:
    """The name with `text` in place of any other spelling of it, which may be a part of the name."""
    if folded(tool) == folded(text):
        return text
    pattern = _SEPARATORS.pattern.join(map(re.escape, _SEPARATORS.split(text)))
    prefix = MCP_PREFIX.match(tool)
    return re.sub(
        pattern, lambda _: text, tool[prefix.end() if prefix else 0 :], count=1, flags=re.IGNORECASE
    )


RESOURCE_READERS = frozenset(
    "ReadMcpResourceTool ReadMcpResourceDirTool ListMcpResourcesTool "  # noqa: SIM905
    "read_mcp_resource list_mcp_resources list_mcp_resource_templates".split()
)
"""Hosts' own tools that reach the MCP server which their `server` argument names."""

SHELLS = frozenset(
    "bash monitor powershell shell local_shell shell_command run_shell_command shell_execute "  # noqa: SIM905
    "execute_command run_terminal_cmd".split()
)


def is_shell(tool: str) -> bool:
    """Whether it is some host's tool that runs its `command` as a shell line."""
    return folded(tool) in SHELLS


def for_denials(tool: str) -> str:
    """The form in which denied calls compare: folded, and with one name for every shell tool."""
    return "bash" if is_shell(tool) else folded(tool)


def dotted(tool: str) -> str:
    """`server.tool` for Claude Code's and Codex's `mcp__server__tool`. Any other name stays as it is."""
    parts = tool.split("__", 2)
    return ".".join(parts[1:]) if len(parts) == 3 and parts[0] == "mcp" else tool
