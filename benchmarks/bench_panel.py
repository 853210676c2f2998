"""Each page of the panel with 1,000,000 requests stored, against the same page with 10,000.

Filling and counting the large store takes a few minutes, and about 2 GB of disk.
"""

import json
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

from benchmarks import big_store
from benchmarks.common import medians, scratch, serving, show, timed, write_config
from nodgate.core import ids, times

SMALL, LARGE = 10_000, 1_000_000
FOLDER = "/s/" + "0" * 32
PAGES = {
    "waiting": "/",
    "history": "/history",
    "history, with a month's chart": "/history?period=month",
    "history, halfway back": "/history?after={middle}&period=all",
    "history of an agent": "/history?agent=support&period=all",
    "history of a tool that asked": "/history?tool=refund&asked=1&period=all",
    "history of an agent's denials": "/history?agent=support&result=denied&period=all",
    "history of a kind": "/history?kind=identity&agent=default&period=all",
    "history of an unknown tool": "/history?agent=support&result=approved&tool=none&period=all",
    "history of two common filters that never meet": "/history?tool=read&result=denied&period=all",
    "history of a common tool that never asked": "/history?tool=read&asked=1&period=all",
    "history of a common tool that an agent never used": "/history?agent=default&tool=read&period=all",
    "history of a session's denials": "/history?session_id=session-3&result=denied&period=all",
    "history of the approved that are no calls": "/history?result=approved&kind=question&period=all",
    "history of a rare mix, which fills a page only in the large store": (
        "/history?agent=support&tool=db.delete&result=denied&period=all"
    ),
    "request": "/request?id={middle}",
    "session": "/session?of={middle}",
    "trust": "/trust",
    "identity": "/identity?agent=default",
    "snapshot": "/snapshot?agent=default&number=1",
}


class Site:
    def __init__(self, environment, state):
        self.connection = HTTPConnection(urlsplit(environment["NODGATE_URL"]).netloc, timeout=600)
        operator = (state / "operator.token").read_text().strip()
        self.api = partial(self.post, operator)
        while not self.api("statistics")["complete"]:
            pass
        self.api("init_identity", agent="default")
        self.post(environment["NODGATE_TOKEN"], "propose", document="soul", text="New", reason="Why")
        for number in range(10):
            self.post(environment["NODGATE_TOKEN"], "submit", tool="refund", arguments={"order": number})
        halfway = ids.first_id_at(times.now() - 15 * 86_400_000)
        self.middle = self.api("history", after=halfway, limit=1)[0]["id"]
        signed_in, _ = self.send(
            "POST", f"{FOLDER}/sign-in", {"X-Nodgate-Key": self.api("sign_in_link")["code"]}
        )
        self.cookie = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}

    def send(self, method, path, headers, body=None):
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return response, content

    def post(self, token, operation, **fields):
        headers = {"Authorization": f"Bearer {token}"}
        return json.loads(self.send("POST", f"/api/{operation}", headers, json.dumps(fields))[1])

    def time(self, path):
        return timed(self.send, "GET", FOLDER + path.format(middle=self.middle), self.cookie)


def main():
    with scratch() as folder, ExitStack() as stack:
        sites = {}
        for name, count in (("large", LARGE), ("small", SMALL)):
            config, state = write_config(folder / name), folder / name / "state"
            big_store.fill(state, count)
            sites[name] = Site(stack.enter_context(serving(config)), state)
        for page, path in PAGES.items():
            took = medians(21, **{name: partial(site.time, path) for name, site in sites.items()})
            detail = f"{took['large'] * 1000:.1f} ms against {took['small'] * 1000:.1f} ms"
            show(f"Panel, {page}", took["large"] / took["small"], detail, at_most=2)


if __name__ == "__main__":
    main()
