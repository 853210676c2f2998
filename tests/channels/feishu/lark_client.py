"""Feishu's own library, run as a program since it keeps a global loop. It prints a line for each step."""

import json
import logging
import sys

import lark_oapi as lark
from lark_oapi.api.im import v1 as im
from lark_oapi.event.callback.model.p2_card_action_trigger import P2CardActionTriggerResponse

url, person, card, edited = sys.argv[1:]
logging.disable()


def tell(**what):
    print(json.dumps(what), flush=True)


def done(response):
    assert response.success(), (response.code, response.msg)
    return getattr(response, "data", None)


def send(kind, content):
    body = im.CreateMessageRequestBody.builder().receive_id(person).msg_type(kind).content(content).build()
    request = im.CreateMessageRequest.builder().receive_id_type("open_id").request_body(body).build()
    return done(api.im.v1.message.create(request)).message_id


def on_click(click):
    tell(
        value=click.event.action.value,
        by=click.event.operator.open_id,
        on=click.event.context.open_message_id,
    )
    return P2CardActionTriggerResponse({"toast": {"type": "success", "content": "收到"}})


def on_message(said):
    tell(content=json.loads(said.event.message.content), by=said.event.sender.sender_id.open_id)


app = lark.register_app(
    on_qr_code=lambda shown: tell(link=shown["url"]),
    domain=f"{url}/accounts.feishu.cn",
    lark_domain=f"{url}/accounts.larksuite.com",
    addons={
        "scopes": {"tenant": ["im:message:send_as_bot", "im:resource"]},
        "callbacks": {"items": ["card.action.trigger"]},
    },
)
app_id, secret = app["client_id"], app["client_secret"]
api = lark.Client.builder().app_id(app_id).app_secret(secret).domain(url).build()

sent = send("interactive", card)
change = im.PatchMessageRequestBody.builder().content(edited).build()
done(api.im.v1.message.patch(im.PatchMessageRequest.builder().message_id(sent).request_body(change).build()))
with open(__file__, "rb") as source:
    file = (
        im.CreateFileRequestBody.builder()
        .file_type("stream")
        .file_name("a.txt")
        .file(("a.txt", source))
        .build()
    )
    key = done(api.im.v1.file.create(im.CreateFileRequest.builder().request_body(file).build())).file_key
send("file", json.dumps({"file_key": key}))
tell(creator=app["user_info"]["open_id"])

handlers = lark.EventDispatcherHandler.builder("", "").register_p2_card_action_trigger(on_click)
handlers.register_p2_im_message_receive_v1(on_message)
lark.ws.Client(app_id, secret, event_handler=handlers.build(), domain=url).start()
