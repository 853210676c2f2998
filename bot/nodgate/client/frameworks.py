"""Finds the agent framework's tool call that is running, and answers it in that framework's terms.

A framework is never imported before the program has imported it.
"""

import dataclasses
import inspect
import json
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any, get_args, get_origin

_CONTEXTS = (
    ("agents.run_context", "RunContextWrapper"),
    ("langchain_core.callbacks.base", "BaseCallbackManager"),
    ("langchain_core.runnables.config", "RunnableConfig"),
    ("langchain_core.tools.base", "InjectedToolArg"),
    ("langgraph.prebuilt", "ToolRuntime"),
    ("pydantic_ai", "RunContext"),
)


def _imported(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _instance(values: Collection[object], module: str, name: str) -> Any:
    kind = _imported(module, name)
    return kind and next((value for value in values if isinstance(value, kind)), None)


def is_context(kind: type) -> bool:
    """By the framework's own class. A program may well have a package `agents` and a `RunContext` in it."""
    return any(_imported(module, name) in kind.__mro__ for module, name in _CONTEXTS)


def is_injected(hint: object) -> bool:
    """Whether an annotation, or a mark inside it, has the framework fill the parameter."""
    kind = get_origin(hint) or hint
    return is_context(kind if isinstance(kind, type) else type(kind)) or any(map(is_injected, get_args(hint)))


def has_pydantic_ai() -> bool:
    return "pydantic_ai" in sys.modules


def pydantic_ai_holds(owner: Any, function: Callable[..., Any]) -> bool:
    """Whether an agent, toolset or capability already has the function, or what it wraps, as a tool."""
    if _instance([owner], "pydantic_ai.agent", "AbstractAgent"):
        roots = owner.toolsets
    elif _instance([owner], "pydantic_ai.capabilities", "Capability"):
        roots = [owner.get_toolset()]
    elif _instance([owner], "pydantic_ai", "FunctionToolset"):
        roots = [owner]
    else:
        raise TypeError("`tool_of` takes a Pydantic AI Agent, FunctionToolset or Capability.")
    toolsets: list[Any] = []
    for root in roots:
        root.apply(toolsets.append)
    kind = _imported("pydantic_ai", "FunctionToolset")
    held = [tool.function for one in toolsets if isinstance(one, kind) for tool in one.tools.values()]
    return inspect.unwrap(function, stop=lambda layer: layer in held) in held


@dataclasses.dataclass
class ToolCall:
    """A model's call of a tool."""

    id: str | None = None
    session: str | None = None
    scope: str | None = None
    """Within what `id` names one call, however often its step is replayed."""
    missing_parameter: str | None = None
    """The context parameter through which the framework would give `id`."""

    def refuse(self, text: str) -> Any:
        return text

    def with_note(self, result: Any, note: str) -> Any:
        return f"{result}\n\n{note}"


class _LangChain(ToolCall):
    def refuse(self, text: str) -> Any:
        message = import_module("langchain_core.messages").ToolMessage
        return message(text, tool_call_id=self.id, status="error") if self.id else text

    def with_note(self, result: Any, note: str) -> Any:
        if _instance([result], "langchain_core.messages", "ToolMessage"):
            return result.model_copy(update={"content": self.with_note(result.content, note)})
        if _instance([result], "langgraph.types", "Command"):  # It carries its own message.
            if not (isinstance(result.update, dict) and result.update.get("messages")):
                return result
            *earlier, last = result.update["messages"]
            last = self.with_note(last, note) if getattr(last, "type", None) == "tool" else last
            return dataclasses.replace(result, update={**result.update, "messages": [*earlier, last]})
        if isinstance(result, list) and all(isinstance(block, dict) and "type" in block for block in result):
            return [*result, {"type": "text", "text": note}]
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        return super().with_note(text, note)


class _OpenAIAgents(ToolCall):
    def with_note(self, result: Any, note: str) -> Any:
        agents, parts = import_module("agents"), result if isinstance(result, list) else [result]
        kinds = (agents.ToolOutputText, agents.ToolOutputImage, agents.ToolOutputFileContent)
        if parts and all(isinstance(part, kinds) for part in parts):
            return [*parts, agents.ToolOutputText(text=note)]
        return super().with_note(result, note)


class _PydanticAI(ToolCall):
    def refuse(self, text: str) -> Any:
        raise import_module("pydantic_ai.exceptions").ToolFailed(text)

    def with_note(self, result: Any, note: str) -> Any:
        wrapper = import_module("pydantic_ai.messages").ToolReturn
        if not isinstance(result, wrapper):
            return wrapper(result, content=note)
        content = [result.content] if isinstance(result.content, str) else result.content or []
        return dataclasses.replace(result, content=[*content, note])


def current_tool_call(arguments: Collection[object], is_pydantic_tool: bool) -> ToolCall | None:
    """The one within which a function is called with these arguments, directly or not."""
    if context := _instance(arguments, "agents.tool_context", "ToolContext"):
        return _OpenAIAgents(context.tool_call_id, getattr(context.run_config, "group_id", None))
    if (context := _instance(arguments, "pydantic_ai", "RunContext")) and context.tool_call_id:
        return _PydanticAI(context.tool_call_id, context.conversation_id, context.conversation_id)
    if _instance(arguments, "langgraph.prebuilt", "ToolRuntime"):
        return _langchain_call()
    current_span = _imported("agents", "get_current_span")
    if current_span and (span := current_span()) and span.span_data.type == "function":
        return _OpenAIAgents(missing_parameter="ctx: ToolContext")
    if is_pydantic_tool and not context:  # Only that parameter tells of its tool calls.
        return _PydanticAI(missing_parameter="ctx: RunContext")
    return _langchain_call()


def _langchain_call() -> ToolCall | None:
    current_config = _imported("langchain_core.runnables.config", "ensure_config")
    if not current_config or (config := current_config()).get("callbacks") is None:
        return None
    metadata = config["metadata"]
    session = None if (thread := metadata.get("thread_id")) is None else str(thread)
    return _LangChain(
        metadata.get("lc_tool_call_id"), session, session or metadata.get("langgraph_checkpoint_ns")
    )
