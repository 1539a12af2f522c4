import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.orchestration import prefect_server
from tests.support.real_logs import real_logs_folder
from tests.support.receiver import Receiver
from tests.support.servers import Influx, Mongo, Postgres

os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
)
# The tests start Python hundreds of times, and each start would compile its imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=10 if os.environ.get("QUICK_TESTS") else 50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

LONGEST = ("prefect", "tests/flows/", "tests/notify/test_crashes", "tests/dashboard/")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, as tests spend part of their time waiting for servers."""
    return min((os.cpu_count() or 1) + 1, 6)


def pytest_make_parametrize_id(val, argname):
    """The workers must agree on the tests' names, and an archive's bytes hold the time it was made."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes a whole file, or all the tests that share the Prefect server. The longest go first."""

    def group(item):
        return "prefect" if "prefect" in item.fixturenames else item.nodeid.partition("::")[0]

    items.sort(key=lambda item: not group(item).startswith(LONGEST))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


@pytest.fixture(scope="session", autouse=True)
def _no_cache_in_the_users_home(tmp_path_factory):
    os.environ["MARKOV_RCA_PIPELINE__CACHE_FOLDER"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def receiver():
    with Receiver() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def mongod():
    with Mongo() as server:
        yield server


@pytest.fixture(scope="session")
def influxd():
    with Influx() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def prefect():
    with prefect_server() as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    return real_logs_folder() or pytest.skip("the public logs are not in data/ or $REAL_LOGS")
