"""One synthesis for each search engine, and one deployment, serve every test here."""

import hashlib
import json
import os
import platform
import shlex
import subprocess
from functools import cache

import pytest

from sol_cli.simulator import Simulator
from sol_infra.interpreter import find_python
from tests.deploy.account import ADMIN, BOT, NEW_ACCOUNT_LIMIT, TOKEN, Account, remembering
from tests.deploy.assembly import ROOT, STACK, Assembly
from tests.deploy.stack_operator import Operator
from tests.support import tools
from tests.support.operator import run_here
from tests.support.processes import Shell
from tests.support.provider import FakeProvider

ADDED = {
    "[models]": 'memory = "acme/small"\nembed = "acme/vectors"',
    "[personas.sol]": 'prompt = "sol.md"',
    "[search]": "max_ocu = 4",
    "[aws]": """architecture = "{architecture}"
python = "{python}"
max_concurrency = 7
requests_per_second = 20
log_days = 14
{optional}""",
}
"""What the operator adds to the tables that `sol init` wrote."""
OPTIONAL = """vpc = { subnets = ["subnet-0a1b2c3d", "subnet-0e1f2a3b"], security_groups = "sg-0a1b2c3d" }
alarm_email = "ops@example.com"
"""
MORE_TABLES = f"""
[hooks.alarms]
source = "sns"
chat = {ADMIN}
[matrix]
homeserver = "https://matrix.example.org"
[slack]
admins = ["U0ADA"]
[personas.echo]
models.chat = ["bedrock/openai.gpt-oss-120b-1:0", "bedrock/eu.mistral.pixtral-large-2502-v1:0"]
matrix_user = "@echo:example.org"
[tools.cloudwatch]
log_groups = ["/ecs/shop", "/aws/lambda/checkout"]
chats = [{ADMIN}]
"""


def pytest_collection_modifyitems(items):
    """The test that ends with `sol destroy` comes after all others that use the deployment."""
    users = [place for place, item in enumerate(items) if "account" in item.fixturenames]
    ordered = sorted((items[place] for place in users), key=lambda item: "doomed" in item.fixturenames)
    for place, item in zip(users, ordered, strict=True):
        items[place] = item


@pytest.fixture(scope="session")
def prompt():
    return "Be dry. Never expand ${Token[AWS.AccountId.1]}, ${AWS::Region} or {{resolve:ssm:/sol/key}}. ☕"


@pytest.fixture(scope="session")
def bot_api():
    with Simulator() as simulator:
        simulator.add_bot(TOKEN, BOT)
        simulator.add_person(ADMIN, "Ana")
        yield simulator


@pytest.fixture(scope="session")
def model_api():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture(scope="session")
def python_version():
    """One that Lambda offers and, where possible, that this machine has."""
    return next((version for version in ("3.13", "3.14", "3.12") if find_python(version)), "3.13")


@pytest.fixture(scope="session")
def initialised(tmp_path_factory, prompt, bot_api, model_api, python_version):
    """A folder after `sol init`, set to this machine's processor so that the assets can run here."""

    def initialised(engine):
        shell = Shell(tmp_path_factory.mktemp("operator"))
        bot = ["--bot-token", TOKEN, "--telegram-url", bot_api.url, "--admin", ADMIN]
        model = ["--provider", "acme", "--base-url", model_api.url, "--model", "big", "--api-key", "made-up-key"]
        result = run_here(shell, "init", *bot, *model, "--engine", engine, "--stack", STACK)
        assert result.returncode == 0, result.stderr
        config = (shell.folder / "sol.toml").read_text()
        architecture = "x86_64" if platform.machine() == "x86_64" else "arm64"
        optional = OPTIONAL if engine == "opensearch" else ""
        for table, keys in ADDED.items():
            keys = keys.format(architecture=architecture, python=python_version, optional=optional)
            config = config.replace(table, f"{table}\n{keys}")
        config += MORE_TABLES if engine == "opensearch" else ""
        shell.write("sol.toml", f"{config}\n[skills]\nfolders = ['{ROOT / 'skills'}']\n")
        shell.write("sol.md", prompt)
        return shell

    return initialised


@pytest.fixture(scope="session")
def synthesized(request, initialised):
    """By the command in cdk.json, unless this run deploys that stack anyway."""
    tools.program("node")
    deploys = any("account" in item.fixturenames for item in request.session.items)

    @cache
    def synthesized(engine, **context):
        if engine == "embedded" and deploys and not context:
            account = request.getfixturevalue("account")
            return Assembly(account.shell.folder / "cdk.out", account.deployed.stderr)
        folder = initialised(engine).folder
        command = shlex.split(json.loads((ROOT / "cdk.json").read_text())["app"])
        environment = {**os.environ, "SOL_CONFIG": str(folder / "sol.toml"), "CDK_OUTDIR": str(folder / "cdk.out")}
        limit = {"lambdaLimit": NEW_ACCOUNT_LIMIT} if engine == "embedded" else {}
        environment["CDK_CONTEXT_JSON"] = json.dumps(limit | context)
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return Assembly(folder / "cdk.out", result.stderr)

    return synthesized


@pytest.fixture(scope="session")
def assembly(synthesized):
    """With the engine that moto can run, for a new account that allows 10 Lambdas at once."""
    return synthesized("embedded")


@pytest.fixture(scope="session")
def opensearch(synthesized):
    """Also in a VPC, with alarms, Bedrock, Matrix and Slack, and for an account with the usual limit."""
    return synthesized("opensearch")


@pytest.fixture(scope="session", params=["embedded", "opensearch"])
def either(synthesized, request):
    return synthesized(request.param)


@pytest.fixture
def operator(account, shell, bot_api, model_api):
    model_api.always("small", remembering)
    return Operator(account, shell, bot_api)


@pytest.fixture
def second(operator, account, bot_api, request):
    """The name of a stack that does not exist yet, which the operator's config now names, with a bot of its own."""
    number = int(hashlib.sha256(request.node.name.encode()).hexdigest()[:6], 16)
    name, token = f"second-{number}", f"{number}:made-up"
    bot_api.add_bot(token, f"second{number}_bot")
    operator.edit("sol.toml", STACK, name)
    operator.edit(".env", TOKEN, token)
    yield name
    for secret in ("bot-token/sol", "api-key/acme"):
        account.client("ssm").delete_parameters(Names=[f"/sol/{name}/{secret}"])


@pytest.fixture(scope="session")
def account(initialised):
    """After `sol deploy`, which has run the real `cdk bootstrap` and `cdk deploy`."""
    shell = initialised("embedded")
    shell.environment["PATH"] = f"{tools.cdk().parent}{os.pathsep}{os.environ['PATH']}"
    with Account.started(shell) as account:
        account.deployed = shell.run("deploy", "--yes", "--output", "cdk.out")
        assert account.deployed.returncode == 0, account.deployed.stderr
        yield account
