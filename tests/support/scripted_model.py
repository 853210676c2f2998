"""A model that makes the tool calls of a script, one in each reply, over OpenAI's and Gemini's APIs."""

import json
from contextlib import asynccontextmanager

from aiohttp import web


class ScriptedModel:
    def __init__(self, calls):
        self.calls = calls
        """Each is a tool's name and its arguments. For a free-form tool, they are text.

        A text in place of a call ends the turn with those words.
        """
        self.instructions = []
        """What the host has sent after each such text."""
        self.results = []
        """All that the host has sent back after each call, as text."""
        self.url = None
        self.is_done = False
        self._heard = 0
        self._spoke = False

    def _next(self, history, is_call, is_result):
        made = sum(map(is_result, history))
        if made > len(self.results):
            news = [item for item in history[self._heard :] if not is_call(item)]
            self.results.append(json.dumps(news, ensure_ascii=False))
        if self._spoke:
            self.instructions.append(json.dumps(history[self._heard :], ensure_ascii=False))
        self._heard, position = len(history), made + len(self.instructions)
        self.is_done = position >= len(self.calls)
        step = "Done" if self.is_done else self.calls[position]
        self._spoke = isinstance(step, str)
        return step

    async def _openai(self, request):
        history = (await request.json())["input"]
        call = self._next(history, lambda i: i["type"].endswith("_call"), lambda i: "output" in i)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": call}]}
        if not isinstance(call, str):
            name, arguments = call
            namespace, _, name = name.rpartition(".")
            item = {"name": name, "call_id": f"call{len(self.results)}"}
            item |= {"namespace": namespace} if namespace else {}
            if isinstance(arguments, str):
                item |= {"type": "custom_tool_call", "input": arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(arguments)}
        return _stream(
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        )

    async def _gemini(self, request):
        history = [part for turn in (await request.json())["contents"] for part in turn["parts"]]
        call = self._next(history, lambda p: "functionCall" in p, lambda p: "functionResponse" in p)
        part = (
            {"text": call} if isinstance(call, str) else {"functionCall": {"name": call[0], "args": call[1]}}
        )
        return _stream(
            {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        )


def _stream(*events):
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


@asynccontextmanager
async def scripted(calls):
    model, app = ScriptedModel(calls), web.Application(client_max_size=2**26)
    app.router.add_post("/v1/responses", model._openai)
    app.router.add_post("/v1beta/models/{name}:streamGenerateContent", model._gemini)
    await (runner := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        model.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield model
    finally:
        await runner.cleanup()
