"""An agent's ways to the service. Each writes in the ledger what it was told."""

import asyncio
import uuid

import aiohttp

PATIENCE = 900


class Native:
    """The product's own client, retries and all."""

    def __init__(self, gate):
        self._gate = gate

    async def submit(self, call, timeout):
        request = await self._gate.submit(call.tool, call.arguments, **self._options(call, timeout))
        return request.id

    def _options(self, call, timeout):
        return {"session_id": call.name, "key": call.name, "timeout": timeout}

    async def consume(self, call, timeout, request_id=None):
        """Gives what to run and how to report it, or None. With no ID it asks, or joins by its key."""
        decision = await (
            self._gate.wait(request_id)
            if request_id
            else self._gate.request(call.tool, call.arguments, **self._options(call, timeout))
        )
        call.ids.add(decision.request_id)
        call.statuses.add(decision.request.status)
        call.lapsed |= decision.cause == "lapsed"
        return (decision.arguments, decision.report) if decision else None

    async def cancel(self, request_id):
        return (await self._gate.cancel(request_id)).status


class Protocol:
    """`/v1`, by a client that shares no code with the service."""

    def __init__(self, session, url, token):
        self._session, self._url, self._token = session, f"{url}/v1/requests", token

    async def _call(self, method, path, body=None, key=None, refusals=()):
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": key or str(uuid.uuid4())}
        for _ in range(PATIENCE * 4):
            try:
                async with self._session.request(
                    method, self._url + path, json=body, headers=headers
                ) as reply:
                    answer = await reply.json()
                if reply.status != 503:
                    assert reply.ok or answer["error"]["code"] in refusals, answer
                    return answer
            except (aiohttp.ClientError, TimeoutError):
                pass
            await asyncio.sleep(0.25)
        raise TimeoutError("The service stayed away.")

    async def submit(self, call, timeout):
        body = {"tool": call.tool, "arguments": call.arguments, "timeout": f"{timeout}s"}
        return (await self._call("POST", "", body | {"context": {"session_id": call.name}}, call.name))["id"]

    async def _decided(self, request_id):
        while (answer := await self._call("GET", f"/{request_id}?wait=30s"))["status"] == "pending":
            pass
        return answer

    async def consume(self, call, timeout, request_id=None):
        call.ids.add(request_id := request_id or await self.submit(call, timeout))
        answer = await self._decided(request_id)
        call.statuses.add(answer["status"])
        # It tries whatever the decision was, so that only the service's refusal keeps the tool from running.
        refusals = ("already_consumed", "approval_expired", "not_approved")
        consumed = await self._call("POST", f"/{request_id}/consume", refusals=refusals)
        if "error" in consumed:
            call.lapsed |= consumed["error"]["code"] == "approval_expired"
            return None
        return answer["arguments"], lambda outcome: self._call(
            "POST", f"/{request_id}/outcome", {"status": outcome}
        )

    async def cancel(self, request_id):
        return (await self._call("DELETE", f"/{request_id}", refusals=["already_terminal"])).get("status")


class CalledBack(Protocol):
    """`/v1` in its asynchronous mode. It never polls, so a lost webhook shows as a call that hangs."""

    def __init__(self, session, url, token, receiver):
        super().__init__(session, url, token)
        self._receiver = receiver

    @classmethod
    async def provision(cls, session, url, operator_token, receiver):
        headers = {"Authorization": f"Bearer {operator_token}", "Idempotency-Key": "job"}
        instance = {"instance_name": "job", "delivery": receiver.delivery()}
        async with session.post(f"{url}/v1/instances", json=instance, headers=headers) as reply:
            assert reply.ok, await reply.text()
            return cls(session, url, (await reply.json())["credential"]["token"], receiver)

    async def _decided(self, request_id):
        if (answer := await self._call("GET", f"/{request_id}"))["status"] == "pending":
            await self._receiver.woken[request_id].wait()
            answer = await self._call("GET", f"/{request_id}")
            assert answer["status"] != "pending", "A webhook came before its decision."
        return answer
