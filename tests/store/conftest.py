import pytest

from classifyd.store import Store


@pytest.fixture(params=["sqlite", "postgres"])
def new_database(request):
    """Gives the address of an empty database. On SQLite that is None: the folder decides."""
    if request.param == "sqlite":
        return lambda: None
    return request.getfixturevalue("postgres").new_database


@pytest.fixture
def connect():
    """Makes stores, as separate processes would, and closes their connections afterwards."""
    made = []

    def make(location, url=None):
        made.append(Store(str(location), url))
        return made[-1]

    yield make
    for each in made:
        each.database.engine.dispose()
        each.queue.close()


@pytest.fixture
def another_view(connect, new_database, tmp_path):
    """Each call opens the same store again."""
    url = new_database()
    connect(tmp_path / "store", url).create_or_migrate()
    return lambda: connect(tmp_path / "store", url)


@pytest.fixture
def store(another_view):
    return another_view()
