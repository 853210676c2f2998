"""What people and agents do every day, with a large store against a small one."""

import json
import statistics
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil

from benchmarks import big_store
from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config
from nodgate.core import ids, times

SMALL, LARGE = 10_000, 300_000
FOLDER = "/s/" + "0" * 32
PAGES = (
    "/",
    "/history",
    "/history?period=month",
    "/history?after={middle}&period=all",
    "/history?agent=support&period=all",
    "/history?tool=refund&asked=1&period=all",
    "/history?agent=support&result=denied&period=all",
    "/history?tool=read&result=denied&period=all",
    "/history?agent=default&tool=read&period=all",
    "/history?session_id=session-99&result=denied&period=all",
    "/request?id={middle}",
    "/session?of={middle}",
    "/trust",
)


class Site:
    def __init__(self, environment, state):
        self.connection = HTTPConnection(urlsplit(environment["NODGATE_URL"]).netloc, timeout=600)
        self.person = partial(self.post, (state / "operator.token").read_text().strip())
        self.agent = partial(self.post, environment["NODGATE_TOKEN"])
        while not self.person("statistics")["complete"]:
            pass
        for number in range(10):
            self.agent("submit", tool="refund", arguments={"order": number})
        halfway = ids.first_id_at(times.now() - 15 * 86_400_000)
        self.middle = self.person("history", after=halfway, limit=1)[0]["id"]
        key = {"X-Nodgate-Key": self.person("sign_in_link")["code"]}
        signed_in, _ = self.send("POST", f"{FOLDER}/sign-in", key)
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

    def page(self, path):
        self.send("GET", FOLDER + path.format(middle=self.middle), self.cookie)


CALLS = (
    lambda site: site.agent("submit", tool="read"),
    lambda site: site.agent("cancel", id=site.agent("submit", tool="refund")["id"]),
    lambda site: site.person("pending"),
    lambda site: site.person("history", limit=20, tool="refund"),
)


def compare(what, works, sites, target):
    took = [medians(21, **{size: partial(timed, work, sites[size]) for size in sites}) for work in works]
    worst = max(each["large"] / each["small"] for each in took)
    result = (
        f"At most {max(each['large'] for each in took) * 1000:.0f} ms, and {worst:.1f}× that with {SMALL:,}"
    )
    show(f"{what}, with {LARGE:,} stored", result, worst, at_most=target)


def audit(command, config, service, site):
    began, asks, peak = time.perf_counter(), [], 0
    child = psutil.Popen([NODGATE, "audit", command, "-c", config], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, child.memory_info().rss + service.memory_info().rss)
        asks.append(timed(CALLS[0], site))
        time.sleep(0.02)
    assert child.returncode == 0
    result = f"{time.perf_counter() - began:.0f} s and {peak / 1e6:.0f} MB with the service"
    show(f"`audit {command}` of those", f"{result}; a call takes {statistics.median(asks) * 1000:.0f} ms")


def main():
    with scratch() as folder, ExitStack() as stack:
        sites = {}
        for size, count in (("small", SMALL), ("large", LARGE)):
            config, state = write_config(folder / size), folder / size / "state"
            big_store.fill(state, count)
            sites[size] = Site(environment := stack.enter_context(serving(config)), state)
        compare("Asking, listing and history", CALLS, sites, 1.5)
        compare(f"{len(PAGES)} panel pages", [partial(Site.page, path=path) for path in PAGES], sites, 2)
        for command in ("verify", "export"):
            audit(command, config, psutil.Process(int(environment["SERVICE_PID"])), sites["large"])


if __name__ == "__main__":
    main()
