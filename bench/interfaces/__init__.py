"""Every feature through every interface, at the usual size and at ten times that."""

import statistics
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial

from ..rig import Site
from .features import FEATURES, Job, orders
from .users import Http, Page, Python, Terminal

INTERFACES = (Page, Http, Terminal, Python)
SCALES = (1, 10)
ROUNDS = 3
PATIENCE_SECONDS = 1.5  # no round begins after this


def repeat(feature, job, user, timed):
    until = time.monotonic() + PATIENCE_SECONDS
    for _ in range(ROUNDS):
        user.new_chat()
        feature(job, user, timed)
        job.site.model.requests.clear()
        if time.monotonic() > until:
            return


def main(reference, features=FEATURES):
    times = defaultdict(lambda: defaultdict(list))

    @contextmanager
    def timed(interface, scale, row):
        started = time.perf_counter()
        yield
        times[row][interface, scale].append((time.perf_counter() - started) * 1000)

    for scale in SCALES:
        with Site(databases={"shop": orders(scale)}) as site, ExitStack() as stack:
            users, job = [stack.enter_context(interface.at(site)) for interface in INTERFACES], Job(site, scale)
            for user in users:  # loads llm's plugins and the page's scripts
                user.new_chat()
                user.ask("Hello")
            for feature, verb in features.items():
                for user in (user for user in users if hasattr(user, verb)):
                    repeat(feature, job, user, partial(timed, type(user), scale))

    print("| Usual / ten times (ms) | Page | HTTP | Terminal | Python |\n|---|--:|--:|--:|--:|")
    for row, found in times.items():
        cells = (
            " / ".join(f"{statistics.median(found[interface, scale]):,.0f}" for scale in SCALES)
            if (interface, SCALES[0]) in found
            else "—"
            for interface in INTERFACES
        )
        print(f"| {row} | {' | '.join(cells)} |")
