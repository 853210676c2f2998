"""The long connection's protobuf frames."""

import base64
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

CONTROL = 0
_MOST_UNFINISHED = 100

# Written out rather than generated, since generated code is tied to the library's version.
_SCHEMA = """
name: "frames.proto"
message_type {
  name: "Header"
  field { name: "key" number: 1 label: LABEL_REQUIRED type: TYPE_STRING }
  field { name: "value" number: 2 label: LABEL_REQUIRED type: TYPE_STRING }
}
message_type {
  name: "Frame"
  field { name: "seq_id" number: 1 label: LABEL_REQUIRED type: TYPE_UINT64 }
  field { name: "log_id" number: 2 label: LABEL_REQUIRED type: TYPE_UINT64 }
  field { name: "service" number: 3 label: LABEL_REQUIRED type: TYPE_INT32 }
  field { name: "method" number: 4 label: LABEL_REQUIRED type: TYPE_INT32 }
  field { name: "headers" number: 5 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "Header" }
  field { name: "payload" number: 8 label: LABEL_OPTIONAL type: TYPE_BYTES }
}
"""
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
Frame: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Frame"))


def headers(frame: Any) -> dict[str, str]:
    return {header.key: header.value for header in frame.headers}


def ping(service: int) -> bytes:
    kind = {"key": "type", "value": "ping"}
    return bytes(
        Frame(seq_id=0, log_id=0, service=service, method=CONTROL, headers=[kind]).SerializeToString()
    )


def acknowledgement(frame: Any, seconds_taken: float, answer: object = None) -> bytes:
    """The same frame goes back, with the fields that we do not read."""
    data = {"data": base64.b64encode(msgspec.json.encode(answer)).decode()} if answer else {}
    frame.payload = msgspec.json.encode({"code": 200, **data})
    frame.headers.add(key="biz_rt", value=str(round(seconds_taken * 1000)))
    return bytes(frame.SerializeToString())


class Parts:
    """A large payload comes in several frames, in any order."""

    def __init__(self) -> None:
        self._unfinished: dict[str, dict[int, bytes]] = {}

    def join(self, frame: Any) -> bytes | None:
        """The whole payload, if this frame completes it."""
        said = headers(frame)
        parts = self._unfinished.pop(said["message_id"], {}) | {int(said["seq"]): frame.payload}
        if len(parts) >= int(said["sum"]):
            return b"".join(parts[number] for number in range(len(parts)))
        if len(self._unfinished) >= _MOST_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[said["message_id"]] = parts
        return None
