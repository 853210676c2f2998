from nodgate.client.transport import Transport


class Identity:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport


class IdentityEditor:
    def __init__(self, transport: Transport, agent: str) -> None:
        self._transport = transport
        self._agent = agent
