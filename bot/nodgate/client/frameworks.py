"""Notices that a guarded function is called as a tool of an agent framework, and answers in its terms.

A framework is imported only once it is the caller.
"""

import dataclasses
import gc
import inspect
import json
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from types import FrameType
from typing import Any, get_args, get_origin

_CONTEXTS = (
    ("agents.run_context", "RunContextWrapper"),
    ("langchain_core.callbacks.base", "BaseCallbackManager"),
    ("langchain_core.runnables.config", "RunnableConfig"),
    ("langchain_core.tools.base", "InjectedToolArg"),
    ("langchain_core.tools.base", "_DirectlyInjectedToolArg"),
    ("pydantic_ai._run_context", "RunContext"),
)
_TAKES_ANYTHING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def is_context(kind: type) -> bool:
    """By the framework's own class. A program may well have a package `agents` and a `RunContext` in it."""
    return any(getattr(sys.modules.get(module), name, None) in kind.__mro__ for module, name in _CONTEXTS)


def is_injected(hint: object) -> bool:
    """Whether an annotation, or a mark inside it, has the framework fill the parameter."""
    kind = get_origin(hint) or hint
    return is_context(kind if isinstance(kind, type) else type(kind)) or any(map(is_injected, get_args(hint)))


def is_registered(function: object) -> bool:
    """Pydantic AI's decorators keep the function and give it back, so a guard above them is never called."""
    if "pydantic_ai" not in sys.modules:
        return False
    holders = (
        getattr(holder, "__dict__", None) if type(holder).__module__.startswith("pydantic_ai.") else holder
        for holder in gc.get_referrers(function)
    )
    return any(type(fields) is dict and "takes_ctx" in fields for fields in holders)


class ToolCall:
    """A model's call of a tool."""

    id: str | None = None
    session: str | None = None
    scope: str | None = None
    """Within what `id` names one call, however often its step is replayed."""

    def refuse(self, text: str) -> Any:
        return text

    def tell(self, result: Any, note: str) -> Any:
        return f"{result}\n\n{note}"


class _LangChain(ToolCall):
    def __init__(self, tool: Any) -> None:
        metadata = import_module("langchain_core.runnables").ensure_config().get("metadata", {})
        thread = metadata.get("thread_id")
        self.id = metadata.get("lc_tool_call_id")
        self.session = None if thread is None else str(thread)
        self.scope = self.session or metadata.get("langgraph_checkpoint_ns")
        self._name = getattr(tool, "name", None)
        self._in_pairs = getattr(tool, "response_format", None) == "content_and_artifact"
        self._message = import_module("langchain_core.messages").ToolMessage

    def refuse(self, text: str) -> Any:
        message = self.id and self._message(text, tool_call_id=self.id, name=self._name, status="error")
        return (message or text, None) if self._in_pairs else message or text

    def tell(self, result: Any, note: str) -> Any:
        return (self._noted(result[0], note), result[1]) if self._in_pairs else self._noted(result, note)

    def _noted(self, result: Any, note: str) -> Any:
        if isinstance(result, self._message):
            return result.model_copy(update={"content": self._noted(result.content, note)})
        if type(result).__module__.startswith("langgraph."):  # A Command, which carries its own message.
            if not (isinstance(result.update, dict) and result.update.get("messages")):
                return result
            *earlier, last = result.update["messages"]
            last = self._noted(last, note) if isinstance(last, self._message) else last
            return dataclasses.replace(result, update={**result.update, "messages": [*earlier, last]})
        if isinstance(result, list) and all(isinstance(block, dict) and "type" in block for block in result):
            return [*result, {"type": "text", "text": note}]
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        return super().tell(text, note)


class _OpenAIAgents(ToolCall):
    def __init__(self, values: Iterable[object]) -> None:
        self._agents = import_module("agents")
        self._tools: list[Any] = []
        context_type = import_module("agents.tool_context").ToolContext
        if context := next((value for value in values if isinstance(value, context_type)), None):
            self.id = context.tool_call_id
            self.session = getattr(context.run_config, "group_id", None)
            self._tools = [
                one for one in getattr(context.agent, "tools", ()) if one.name == context.tool_name
            ]

    def runs(self, name: str, function: Callable[..., Any]) -> bool:
        """Whether the running tool is that function, and not one that hands its context on to it."""
        if not self._tools:
            return name == function.__name__
        return any(inspect.unwrap(tool) is inspect.unwrap(function) for tool in self._tools)

    def tell(self, result: Any, note: str) -> Any:
        agents, parts = self._agents, result if isinstance(result, list) else [result]
        kinds = (agents.ToolOutputText, agents.ToolOutputImage, agents.ToolOutputFileContent)
        if parts and all(isinstance(part, kinds) for part in parts):
            return [*parts, agents.ToolOutputText(text=note)]
        return super().tell(result, note)


class _PydanticAI(ToolCall):
    def __init__(self, context: Any) -> None:
        self.id = context.tool_call_id
        self.scope = self.session = context.conversation_id

    def refuse(self, text: str) -> Any:
        raise import_module("pydantic_ai.exceptions").ToolFailed(text)

    def tell(self, result: Any, note: str) -> Any:
        wrapper = import_module("pydantic_ai.messages").ToolReturn
        if not isinstance(result, wrapper):
            return wrapper(result, content=note)
        content = [result.content] if isinstance(result.content, str) else result.content or []
        return dataclasses.replace(result, content=[*content, note])


def tool_call(
    frame: FrameType | None, function: Callable[..., Any], args: Iterable[object]
) -> ToolCall | None:
    """Only if the framework itself calls. A tool's own code must get `Denied`, not text to go on with."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("langchain_core.tools."):
            return _LangChain(frame.f_locals.get("self"))
        if module.startswith("pydantic_ai."):
            context = import_module("pydantic_ai._run_context").get_current_run_context()
            return _PydanticAI(context) if context and context.tool_call_id else None
        if module.startswith("agents.") and _running_openai_tool():
            return _OpenAIAgents([*args, *frame.f_locals.values()])
        if module == "concurrent.futures.thread":  # Where OpenAI Agents runs a plain function.
            call = _OpenAIAgents(args) if (name := _running_openai_tool()) else None
            return call if call and name and call.runs(name, function) else None
        if frame.f_code.co_argcount or frame.f_code.co_flags & _TAKES_ANYTHING != _TAKES_ANYTHING:
            return None
        frame = frame.f_back  # That was a decorator's wrapper.
    return None


def _running_openai_tool() -> str | None:
    span = getattr(sys.modules.get("agents"), "get_current_span", lambda: None)()
    return span.span_data.name if span and span.span_data.type == "function" else None
