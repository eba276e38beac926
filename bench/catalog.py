"""The catalog on a table of ten million rows."""

import json
import os
import time

from .rig import Site, milliseconds

EVENTS = """
create table events (id integer primary key, kind text, customer text, day text, amount real);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 10000000)
insert into events
select i, 'kind ' || (i % 7), 'Customer ' || i, date('2020-01-01', (i / 9000) || ' days'), i % 997 from n;
"""


def main(reference):
    def until_told(question, text):
        for _ in range(1000):
            site.send(site.chat(), question)
            if text in json.dumps(site.model.requests[-1]):
                return
            time.sleep(0.1)
        raise TimeoutError(f"The model was never told of {text}")

    with Site(databases={"big": EVENTS}) as site:
        site.kill()
        os.sync()  # or the first write would wait for the whole new file to reach the disk
        print(f"Start-up: {milliseconds(site.start):,.0f} ms")
        print(f"First answer: {milliseconds(lambda: site.send(site.chat(), 'hello')):,.0f} ms")
        print(f"Values in the prompt after: {milliseconds(lambda: until_told('any kinds?', 'kind 3')):,.0f} ms")
        insert = "insert into events (customer) values ('Zanzibar Ltd')"
        print(f"A write by another process: {milliseconds(lambda: site.sql(insert)):,.0f} ms")
        print(f"Its value in the prompt after: {milliseconds(lambda: until_told('zanzibar?', 'Zanzibar Ltd')):,.0f} ms")
        print(f"Peak memory: {site.memory_mb('VmHWM'):,.0f} MB")
