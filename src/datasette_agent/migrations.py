"""The tables that hold our state. A released step is never edited: add another.

They are written for SQLite; storage/dialect.py gives PostgreSQL the same types.
"""

from typing import Any

STEPS = [
    [
        "create table datasette_agent_secrets (name text primary key, value text not null)",
        """create table datasette_agent_conversations (
            id text primary key,
            owner text not null,
            title text,
            created_at text not null,
            updated_at text not null,
            head integer not null default 0,  -- the seq of its last event
            due_at real,                      -- when it next needs a process to advance it
            holder text,                      -- the process that is advancing it
            held_until real not null default 0
        )""",
        "create index datasette_agent_by_owner on datasette_agent_conversations (owner, updated_at, id)",
        "create index datasette_agent_due on datasette_agent_conversations (due_at) where due_at is not null",
        """create table datasette_agent_events (
            conversation text not null references datasette_agent_conversations (id),
            seq integer not null,
            type text not null,
            at text not null,
            data text not null,
            primary key (conversation, seq)
        )""",
        "create index datasette_agent_messages on datasette_agent_events (conversation, seq) where type = 'message'",
        "create table datasette_agent_imports (source text, id text, primary key (source, id))",
        """create table datasette_agent_changes (
            id text primary key,
            database_name text not null,
            at text not null,
            conversation text,
            call text,
            undoes text,
            status text not null,
            data text not null
        )""",
        "create index datasette_agent_by_call on datasette_agent_changes (conversation, call)",
        "create index datasette_agent_undoes on datasette_agent_changes (undoes) where undoes is not null",
        """create index datasette_agent_unsettled on datasette_agent_changes (database_name)
           where status in ('open', 'prepared')""",
        """create table datasette_agent_documents (
            owner text not null,
            kind text not null,
            title text not null,
            conversation text,
            database_name text,
            query text,
            id text primary key,
            created_at text not null
        )""",
        "create index datasette_agent_documents_by_owner on datasette_agent_documents (owner, id)",
        """create table datasette_agent_runs (
            id text primary key,
            conversation_id text not null unique references datasette_agent_conversations (id),
            owner text not null,
            actor_id text,
            goal text not null,
            plan text not null,
            spawned_by_conversation_id text,
            report_id text,
            status text not null,
            question text,
            final_message text,
            error text,
            created_at text not null,
            started_at text,
            updated_at text not null
        )""",
        "create index datasette_agent_runs_by_owner on datasette_agent_runs (owner, started_at)",
        "create index datasette_agent_runs_by_status on datasette_agent_runs (status, owner)",
        """create table datasette_agent_reports (
            id text primary key,
            owner text not null,
            actor_id text,
            agent_id text,
            database_name text not null,
            table_name text,
            extra_prompt text,
            created_at text not null
        )""",
        "create index datasette_agent_reports_by_owner on datasette_agent_reports (owner, database_name)",
        """create table datasette_agent_citations (
            report text not null, number integer not null, data text not null, primary key (report, number)
        )""",
        """create table datasette_agent_images (
            change text not null, number integer not null, part integer not null, data blob not null,
            primary key (change, number, part)
        )""",
    ],
    [
        """create table datasette_agent_search (
            conversation text primary key,
            head integer not null,  -- the last seq whose words are here
            words text not null
        )""",
        """create table datasette_agent_shares (
            subject text primary key,  -- a conversation, a document or a report
            token text not null unique,
            actor text not null,       -- JSON: who shared it
            created_at text not null
        )""",
        """create table datasette_agent_sources (
            document text primary key,
            tables text not null  -- JSON: what it drew on through conversations that have been deleted
        )""",
        """create table datasette_agent_queries (  -- saved queries, where there is no SQLite file to hold Datasette's
            database_name text not null, name text not null, data text not null, primary key (database_name, name)
        )""",
    ],
]


class NewerFormat(Exception):
    pass


def migrate(connection: Any) -> None:
    """Call this in a write transaction, so that processes that start together take turns."""
    connection.execute("create table if not exists datasette_agent_migrations (version integer primary key)")
    (version,) = connection.execute("select coalesce(max(version), 0) from datasette_agent_migrations").fetchone()
    if version > len(STEPS):
        raise NewerFormat(f"it was written by a newer datasette-agent (format {version}); upgrade to open it")
    for number, statements in enumerate(STEPS[version:], version + 1):
        for statement in statements:
            connection.execute(statement)
        connection.execute("insert into datasette_agent_migrations values (?)", [number])
