import gc
import os
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import settings

# Before anything imports boto3: no test may find real credentials or report home.
for name in [name for name in os.environ if name.startswith(("SOL_", "AWS_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    OTEL_INSTRUMENTATION_A2A_SDK_ENABLED="false",
    CDK_DISABLE_CLI_TELEMETRY="true",
    CDK_DISABLE_VERSION_CHECK="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    SAM_CLI_TELEMETRY="0",
    UV_PYTHON_DOWNLOADS="never",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# By default the collector runs after every 700 new objects, and takes a large share of the suite's time.
gc.set_threshold(50_000, 10, 10)


def pytest_collection_finish():
    # What is alive by now is mostly modules, which stay. Frozen, they are left out of every later collection.
    gc.freeze()


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("every_channel") and not marked("telegram_only") and "channel" in metafunc.fixturenames:
        others = {"memory": pytest.mark.long, "slack": pytest.mark.long, "matrix": pytest.mark.slow}
        metafunc.parametrize("channel", ["telegram", *(pytest.param(name, marks=others[name]) for name in others)])


@pytest.fixture
def channel():
    return "telegram"


@pytest.fixture
def make_team(tmp_path, channel):
    from tests.support.matrix_team import MatrixTeam
    from tests.support.memory_channel import MemoryTeam
    from tests.support.slack_team import SlackTeam
    from tests.support.team import Team

    kind = {"telegram": Team, "memory": MemoryTeam, "slack": SlackTeam, "matrix": MatrixTeam}[channel]
    with ExitStack() as teams:
        yield lambda **options: teams.enter_context(closing(kind(Path(mkdtemp(dir=tmp_path)), **options)))


@pytest.fixture
def team(make_team):
    return make_team()


@pytest.fixture
def shell(tmp_path):
    from tests.support.processes import Shell

    with closing(Shell(tmp_path)) as shell:
        yield shell
