import itertools

import pytest
from crud_support import postgres_engine, sqlite_engine


@pytest.fixture(scope="session")
def crud_postgres_url(postgres):
    return postgres.url().replace("postgresql:", "postgresql+psycopg:")


@pytest.fixture(params=["sqlite", "postgresql"])
def make_engine(request, tmp_path):
    """Builds a database from a script, once for each kind of database."""
    engines, numbers = [], itertools.count()

    def make(script, **options):
        if request.param == "sqlite":
            engines.append(sqlite_engine(tmp_path / f"{next(numbers)}.db", script, **options))
        else:
            engines.append(postgres_engine(request.getfixturevalue("crud_postgres_url"), script, **options))
        return engines[-1]

    yield make
    for engine in engines:
        engine.dispose()
