"""The stack as `sol deploy` leaves it in moto, and its functions at work there."""

import json
import os
import sys
import time
from base64 import b64decode
from collections import defaultdict
from contextlib import ExitStack
from itertools import chain
from unittest.mock import ANY

import pytest
from werkzeug import Request, Response

from sol.aws.files import Files
from sol.aws.memory_size import MEMORY_VARIABLE
from sol.aws.runtime import Runtime, variable_for
from sol.domain.clock import DAY
from sol.features.documents.convert.contents import Contents
from sol_cli.local.http import serve
from sol_infra import topology
from sol_infra.interpreter import find_python
from tests.deploy import lambda_host
from tests.deploy.account import BOT, remembering, sample
from tests.deploy.assembly import FUNCTIONS, ROOT, STACK, logical_id, target
from tests.support import iam, tools
from tests.support.documents import page, pdf, word, workbook

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("deploy")]

ACCOUNT_ARN = "arn:aws:{service}:us-east-1:123456789012"


@pytest.fixture
def converse(account, assembly, bot_api, model_api, monkeypatch):
    """Takes one message from setup, on CloudFormation's event, to its answer and the index."""

    def set_up(invoke):
        told = []

        @Request.application
        def cloudformation(request):
            told.append(json.loads(request.get_data()))
            return Response()

        event = sample("setup")
        monkeypatch.setattr("sol_functions.setup.CODE_FOLDER", assembly.asset("Setup"))
        config = assembly.properties("Configuration")["Config"]
        assert json.loads(b64decode(config))["settings"]["telegram"]["api_url"] == bot_api.url
        event["ResourceProperties"] |= {"Config": config, "BaseUrl": account.api_url}
        with serve(cloudformation) as server:
            invoke("setup", event | {"ResponseURL": server.url})
        assert [each["Status"] for each in told] == ["SUCCESS"]
        connected, unpriced = told[0]["Data"]["Status"].split("; ")
        assert (connected, unpriced.startswith("no price is known")) == (f"sol is @{BOT}", True)

    def converse(invoke, answer):
        model_api.script("big", answer)
        model_api.always("small", remembering)
        set_up(invoke)
        monkeypatch.setattr(account, "invoke", invoke)
        return account.answer(bot_api, BOT, f"say: {answer}")  # the same words twice would count as one message

    return converse


def arn_of(account, resource, address):
    """Asked of the resource itself, which also shows that the address leads to one."""
    if resource in (topology.SECRETS, topology.HOOK_SECRETS, topology.LOGIN_KEY, topology.MATRIX_KEY):
        assert address.startswith(f"/sol/{STACK}")
        return f"{ACCOUNT_ARN.format(service='ssm')}:parameter{address}"
    if resource == topology.SCHEDULES:
        assert address == f"{STACK}-schedules"
        return f"{ACCOUNT_ARN.format(service='scheduler')}:schedule/{address}"
    if resource == topology.SCHEDULE_TARGET:
        assert json.loads(address)["Arn"] == f"{ACCOUNT_ARN.format(service='sqs')}:{STACK}-turns.fifo"
        return address
    if resource in topology.ISOLATED:
        return account.client("lambda").get_function_configuration(FunctionName=address)["FunctionArn"]
    if resource in (topology.INDEX, topology.FILES):
        account.client("s3").head_bucket(Bucket=address.removeprefix("s3://"))
        return address.replace("s3://", "arn:aws:s3:::")
    if resource in {workflow.name for workflow in topology.WORKFLOWS}:
        return account.client("stepfunctions").describe_state_machine(stateMachineArn=address)["stateMachineArn"]
    if resource in {table.name for table in topology.TABLES}:
        assert address.startswith(f"{STACK}-{logical_id(resource)}Table")
        return account.client("dynamodb").describe_table(TableName=address)["Table"]["TableArn"]
    assert address.endswith(f"/{STACK}-{resource}.fifo")
    attributes = account.client("sqs").get_queue_attributes(QueueUrl=address, AttributeNames=["QueueArn"])
    return attributes["Attributes"]["QueueArn"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_role_allows_exactly_its_grants_and_its_own_logs(account, name):
    environment = account.environment(name)
    granted = {
        permission
        for resource, actions in topology.function(name).grants.items()
        for action in actions
        if resource not in (topology.LOG_GROUPS, topology.MODELS)  # This stack's config lists none.
        for permission in iam.meaning_of(action, arn_of(account, resource, environment[variable_for(resource)]))
    }
    allowed = iam.permissions_in(account.statements(name))
    assert granted <= allowed
    own_logs = f"{ACCOUNT_ARN.format(service='logs')}:log-group:/aws/lambda/{STACK}-{name}"
    assert {(action, arn.removesuffix(":*")) for action, arn in allowed - granted} == {
        ("logs:CreateLogStream", own_logs),
        ("logs:PutLogEvents", own_logs),
    }


def test_each_handlers_calls_are_allowed_by_its_role(account, converse):
    recorded = defaultdict(list)

    def invoke(name, event, clock=time.time):
        session = account.session()
        recorded[name].append(iam.record(session))
        return account.run_handler(name, event, clock, session)

    assert converse(invoke, "within my rights") == "within my rights"
    assert invoke("reset", sample("reset"), lambda: time.time() + 2 * DAY) == {"started": 1}
    states, machine = account.client("stepfunctions"), account.environment("reset")[variable_for("compaction")]
    (started,) = states.list_executions(stateMachineArn=machine)["executions"]
    request = json.loads(states.describe_execution(executionArn=started["executionArn"])["input"])
    assert invoke("compact", sample("compact") | request) == {"done": True}
    assert invoke("agent", sample("agent"))["done"]
    for name in ("hooks", "login", "a2a"):
        assert invoke(name, sample(name))["statusCode"] in (400, 404)
    assert converse(invoke, "with the index to read") == "with the index to read"

    calls = {name: list(chain(*recorded[name])) for name in FUNCTIONS}
    for name in FUNCTIONS:
        assert calls[name] or not topology.function(name).grants
        assert iam.refused_by(account.statements(name), calls[name], ACCOUNT_ARN) == []
    assert "s3:GetObject" in {call.action for call in calls["turn"]}
    assert "s3:PutObject" in {
        call.action for call in iam.refused_by(account.statements("turn"), calls["remember"], ACCOUNT_ARN)
    }


@pytest.fixture
def on_lambda(account, assembly, python_version):
    """Invokes a function from its built assets."""
    if sys.platform != "linux":
        tools.unavailable("the layer's native code runs only on Linux")
    interpreter = find_python(python_version) or tools.unavailable("no Python 3.12 or newer")
    python = tools.lambda_python(interpreter, python_version)
    aws = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}

    def invoke(name, event, memory_mb=None):
        # This stack has neither Matrix nor Slack. Each has the layer of another function, and some of its addresses.
        deployed = {topology.MATRIX: "turn", topology.SLACK: "webhook"}.get(name, name)
        properties = assembly.properties(logical_id(deployed))
        environment = {**aws, "AWS_ENDPOINT_URL": account.url, **account.environment(deployed)}
        environment["AWS_ENDPOINT_URL_LAMBDA"] = account.lambda_url
        environment[MEMORY_VARIABLE] = str(memory_mb or properties["MemorySize"])
        (layer_id,) = map(target, properties["Layers"])
        code, layer = assembly.asset(logical_id(deployed)), assembly.asset(layer_id)
        return lambda_host.invoke(python, f"sol_functions.{name}.handler", code, layer, environment, event)

    return invoke


SAMPLES = {
    "a2a": ("a2a", {"statusCode": 404}),
    "agent": ("agent", {"done": True}),
    "compact": ("compact", {"done": True}),
    "convert": ("convert", {"png": ANY}),
    "hooks": ("hooks", {"statusCode": 404}),
    "hooks-sns": ("hooks", {}),
    "login": ("login", {"statusCode": 400}),
    "matrix": ("matrix", {}),
    "ping": ("webhook", {"statusCode": 200}),
    "remember": ("remember", {"batchItemFailures": []}),
    "reset": ("reset", {"started": ANY}),
    "sandbox": ("sandbox", {"output": "42\n"}),
    "slack": ("slack", {"statusCode": 401}),
    "turn": ("turn", {"batchItemFailures": []}),
    "webhook": ("webhook", {"statusCode": 401}),
}
"""Each sample's function, and part of its result. That of `setup` would replace the config, so `converse` runs it."""


def test_every_sample_event_is_run():
    assert {path.stem for path in (ROOT / "events").glob("*.json")} == {*SAMPLES, "setup"}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_event_runs_under_lambdas_emulator_in_512_mb(account, on_lambda, name):
    (function, expected), event = SAMPLES[name], sample(name)
    with ExitStack() as after:
        if name == "turn":  # It tells SQS to hide its message, so the receipt must be one that SQS gave.
            sqs, (record,) = account.client("sqs"), event["Records"]
            queue = {"QueueUrl": account.environment("turn")[variable_for("turns")]}
            sqs.send_message(**queue, MessageBody=record["body"], MessageGroupId="sample")
            record["receiptHandle"] = sqs.receive_message(**queue)["Messages"][0]["ReceiptHandle"]
            after.callback(sqs.delete_message, **queue, ReceiptHandle=record["receiptHandle"])
        result = on_lambda(function, event, memory_mb=512)
    assert {key: result.get(key) for key in expected} == expected


def test_in_512_mb_code_that_hoards_memory_is_stopped_before_lambda_would_stop_the_function(on_lambda):
    code = "const kept = []; for (;;) { kept.push(new Uint8Array(8e6).fill(1)); console.log(kept.length * 8) }"
    result = on_lambda("sandbox", sample("sandbox") | {"code": code}, memory_mb=512)
    assert "allocation failed" in result["error"]
    assert 100 < int(result["output"].split()[-1]) < 256


def test_the_built_assets_answer_a_message_under_lambdas_emulator(account, on_lambda, converse, model_api, prompt):
    invoke = on_lambda
    assert converse(invoke, "live from the layer") == "live from the layer"
    assert prompt in model_api.asked("big")[-1]["messages"][0]["content"]
    assert model_api.headers[-1]["authorization"] == "Bearer made-up-key"
    assert "- standup-digest: " in model_api.asked("big")[-1]["messages"][-1]["content"]
    files = Files(Runtime(account.session(), account.environment("turn")))
    assert len(files.names("skills/")) == 3
    assert "X-Amz-Signature" in files.url("a")
    for name, content in {
        "a.docx": word("sample"),
        "a.xlsx": workbook(A=[["sample"]]),
        "a.pdf": pdf(page("sample")),
    }.items():
        files.put(f"test/{name}", content)
        event = {"name": name, "from": files.url(f"test/{name}"), "into": files.url("test/b", "put")}
        assert invoke("convert", event, memory_mb=512) == {}
        assert "sample" in Contents(files.get("test/b")).text(0)
    read = {"call": '["fs.read","a"]', "url": files.url("test/b"), "entry": "files/0"}
    code = {"code": "console.log(await sol.fs.read('a'))", "rounds": [[read]]}
    assert invoke("sandbox", sample("sandbox") | code)["output"] == "sample\n"
    assert invoke("convert", sample("convert"))["png"].startswith("iVBOR")
    assert invoke("agent", {"step": "self-test"}) == dict.fromkeys(
        ["search", "documents", "charts", "web pages", "index files", "run_code"]
    )
