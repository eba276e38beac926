"""Random schemas and batches that reach every way in which SQLite can change a row."""

VALUES = ["1", "2", "3", "1.0", "2.5", "'a'", "'A'", "'b'", "'1'", "null", "x'00'", "cast(x'ff' as text)"]
KEYS = ["1", "2", "3", "4", "5", "6"]
TABLES = ("t0", "t1", "t2")


def random_schema(chance, with_triggers):
    pick, statements = chance.choice, []
    for number, table in enumerate(TABLES):
        key, options = pick(
            [
                ("id integer primary key", ""),
                ("id integer primary key autoincrement", ""),
                ("id integer primary key on conflict replace", ""),
                ("id text collate nocase primary key", "without rowid"),
                ("id primary key", ""),
                ("id", ""),
                ("id", "without rowid"),
            ]
        )
        parent = pick(TABLES[: number + 1])
        action = pick(["cascade", "set null"])
        first = pick(["", "integer", "text collate nocase", "real", "not null default 2", "unique on conflict ignore"])
        columns = [
            key,
            f"a {first}",
            f"b {pick(['', 'text', 'default 7', 'unique'])}",
            f"p {pick(['', f'references {parent} (id) on delete {action} on update cascade'])}",
            *pick([[], ["g as (b || 'x')"], ["g as (length(a)) stored"]]),
            *(["primary key (id, a)"] if (key, options) == ("id", "without rowid") else []),
        ]
        statements.append(f"create table {table} ({', '.join(columns)}) {options}")
        indexes = ["(a)", "(a, b)", "(b collate nocase)", "(lower(a))", "(b) where a > 1", "(g)", "(id)"]
        for index, definition in enumerate(chance.sample(indexes, chance.randint(0, 2))):
            statements.append(f"create unique index {table}_{index} on {table} {definition}")
        statements.append(f"create unique index {table}_id on {table} (id)" if chance.random() < 0.7 else "select 1")
        statements += [f"insert or ignore into {table} (id, a, b, p) values {_row(chance)}" for _ in range(8)]
    for number in range(chance.randint(1, 2) if with_triggers else 0):
        event = f"{pick(['before', 'after'])} {pick(['insert', 'update', 'delete'])} on {pick(TABLES)}"
        statements.append(f"create trigger trigger{number} {event} begin {_dml(chance)}; end")
    return statements


def _row(chance):
    pick = chance.choice
    return f"({pick([*KEYS, *KEYS, repr('k'), repr('K')])}, {pick(VALUES)}, {pick(VALUES)}, {pick([*KEYS, 'null'])})"


def _dml(chance):
    pick, table = chance.choice, chance.choice(TABLES)
    policy = pick(["", "or replace", "or replace", "or ignore"])
    where = pick(["true", f"id = {pick(KEYS)}", f"id > {pick(KEYS)}", f"a is {pick(VALUES)}"])
    setting = pick(
        [f"a = {pick(VALUES)}", f"b = {pick(VALUES)}", "id = id + 1", "id = upper(id)", "a = b, b = a", "b = b"]
    )
    return pick(
        [
            f"insert {policy} into {table} (id, a, b, p) values {_row(chance)}, {_row(chance)}",
            f"insert {policy} into {table} (a, b) select b, a from {pick(TABLES)} where {where}",
            f"insert into {table} (id, a, b, p) values {_row(chance)} on conflict do update set {setting}",
            f"update {policy} {table} set {setting} where {where}",
            f"update {policy} {table} set {setting} where {where}",
            f"delete from {table} where {where}",
        ]
    )


def random_batch(chance, with_ddl):
    def ddl():
        table = chance.choice(TABLES)
        return chance.choice(
            [
                f"drop table {table}",
                f"alter table {table} drop column {chance.choice('abp')}",
                f"alter table {table} add column extra default 5",
                f"alter table {table} rename to renamed",
                f"alter table {table} rename column p to q",
                f"create table copied as select * from {table}",
                f"create unique index made on {table} (p, b)",
                f"drop index if exists {table}_0",
                "create view seen as select 1",
            ]
        )

    return [ddl() if with_ddl and chance.random() < 0.5 else _dml(chance) for _ in range(chance.randint(1, 4))]
