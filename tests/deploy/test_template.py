"""Rules about the template, above all those that AWS enforces and moto does not."""

import base64
import json
import re
import subprocess
import sys
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from sol.aws.runtime import variable_for
from sol.aws.slots import LIMIT_VARIABLE
from sol.aws.telemetry import NAMESPACE_VARIABLE
from sol.config.settings import Config
from sol_infra import topology
from sol_infra.definitions import definition_of
from tests.deploy.assembly import FUNCTIONS, ROOT, STACK, listed, logical_id, target

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("deploy")]


def test_the_template_fits_cloudformations_schemas(either):
    # W3005: CDK writes a DependsOn where a reference already implies it.
    command = [Path(sys.executable).with_name("cfn-lint"), "--ignore-checks", "W3005", "--", either.template_file]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_cdk_nag_finds_nothing(either):
    assert json.loads((either.folder / "validation-report.json").read_text())["pluginReports"] == []


@pytest.mark.parametrize(
    ("pinned", "kind"),
    [
        ("ArchiveTable", "DynamoDB::Table"),
        ("WorkTable", "DynamoDB::Table"),
        ("TurnsQueue", "SQS::Queue"),
        ("TurnsDeadQueue", "SQS::Queue"),
        ("MemoryQueue", "SQS::Queue"),
        ("MemoryDeadQueue", "SQS::Queue"),
        ("IndexBucket", "S3::Bucket"),
        ("FilesBucket", "S3::Bucket"),
        ("CompactionWorkflow", "StepFunctions::StateMachine"),
        ("ResetsTimer", "Scheduler::Schedule"),
        ("ScheduleGroup", "Scheduler::ScheduleGroup"),
        ("ScheduleRole", "IAM::Role"),
        ("Api", "ApiGatewayV2::Api"),
    ],
)
def test_what_holds_state_keeps_its_logical_id(assembly, pinned, kind):
    assert pinned in assembly.every(kind)


@pytest.mark.parametrize("spec", topology.TABLES, ids=lambda spec: spec.name)
def test_a_table_is_either_kept_and_backed_up_or_expires(assembly, spec):
    table = assembly[f"{logical_id(spec.name)}Table"]
    policies = (table["DeletionPolicy"], table["UpdateReplacePolicy"])
    if spec.lasting:
        assert policies == ("RetainExceptOnCreate", "Retain")
        assert table["Properties"]["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
        assert "TimeToLiveSpecification" not in table["Properties"]
    else:
        assert policies == ("Delete", "Delete")
        assert table["Properties"]["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}


def test_names_block_neither_a_second_stack_nor_creating_this_one_again(either):
    for resource in either.template["Resources"].values():
        names = [
            value
            for key, value in resource["Properties"].items()
            if key.endswith("Name") and key not in ("StageName", "MetricName") and isinstance(value, str)
        ]
        assert all(STACK in name for name in names)
        assert not names or resource.get("DeletionPolicy", "Delete") == "Delete"


def test_every_queue_is_fifo_and_keeps_messages_for_two_weeks(assembly):
    for queue in assembly.every("SQS::Queue").values():
        assert queue["FifoQueue"]
        assert queue["ContentBasedDeduplication"]
        assert re.fullmatch(r"[\w-]{1,75}\.fifo", queue["QueueName"])
        assert queue["MessageRetentionPeriod"] == 14 * 24 * 3600


@pytest.mark.parametrize("spec", topology.QUEUES, ids=lambda spec: spec.name)
def test_a_queue_feeds_its_consumer_one_message_at_a_time_and_outwaits_it(assembly, spec):
    queue_id, triggers = f"{logical_id(spec.name)}Queue", assembly.every("Lambda::EventSourceMapping").values()
    (trigger,) = [each for each in triggers if target(each["EventSourceArn"]) == queue_id]
    queue = assembly.properties(queue_id)
    assert target(trigger["FunctionName"]) == logical_id(spec.consumer)
    assert trigger["BatchSize"] == 1
    assert trigger["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert queue["VisibilityTimeout"] >= assembly.properties(logical_id(spec.consumer))["Timeout"]
    assert target(queue["RedrivePolicy"]["deadLetterTargetArn"]) == f"{logical_id(spec.dead_letters)}Queue"


@pytest.mark.parametrize("spec", topology.QUEUES, ids=lambda spec: spec.name)
def test_a_consumer_has_what_lambda_needs_to_poll_for_it(spec):
    needed = {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}
    assert needed <= set(topology.function(spec.consumer).grants[spec.name])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_learns_only_the_addresses_that_it_is_granted(assembly, name):
    variables = assembly.properties(logical_id(name)).get("Environment", {}).get("Variables", {})
    assert set(variables) - {NAMESPACE_VARIABLE, LIMIT_VARIABLE} == set(
        map(variable_for, topology.function(name).grants)
    )


def test_each_function_has_its_own_role_and_no_policy_from_elsewhere(either):
    roles = [target(function["Role"]) for function in either.every("Lambda::Function").values()]
    assert len(set(roles)) == len(roles)
    assert not any("ManagedPolicyArns" in role for role in either.every("IAM::Role").values())
    kinds = {resource["Type"] for resource in either.template["Resources"].values()}
    assert {kind for kind in kinds if kind.startswith("AWS::IAM::")} == {"AWS::IAM::Role"}


def test_the_sandbox_may_write_its_logs_and_nothing_else(either):
    (policy,) = either.properties(target(either.properties("Sandbox")["Role"]))["Policies"]
    (statement,) = policy["PolicyDocument"]["Statement"]
    assert set(statement["Action"]) == {"logs:CreateLogStream", "logs:PutLogEvents"}
    assert target(statement["Resource"]) == "SandboxLogs"


def test_only_functions_that_call_private_services_join_a_vpc_and_only_when_one_is_set(assembly, opensearch):
    def joined(stack):
        return {
            name: each["VpcConfig"] for name, each in stack.every("Lambda::Function").items() if "VpcConfig" in each
        }

    vpc = {"SubnetIds": ["subnet-0a1b2c3d", "subnet-0e1f2a3b"], "SecurityGroupIds": ["sg-0a1b2c3d"]}
    assert joined(opensearch) == {logical_id(each.name): vpc for each in topology.FUNCTIONS if each.joins_vpc}
    assert not {"Sandbox", "Webhook"} & set(joined(opensearch))
    assert joined(assembly) == {}
    assert "ec2:" not in assembly.template_file.read_text()


def test_lambda_may_make_network_interfaces_but_the_code_may_not(opensearch):
    (policy,) = opensearch.properties(target(opensearch.properties("Turn")["Role"]))["Policies"]
    allow, deny = [each for each in policy["PolicyDocument"]["Statement"] if each["Resource"] == "*"]
    assert (allow["Effect"], deny["Effect"]) == ("Allow", "Deny")
    assert "ec2:CreateNetworkInterface" in allow["Action"]
    assert deny["Action"] == allow["Action"]
    source = deny["Condition"]["ArnEquals"]["lambda:SourceFunctionArn"]
    assert source["Fn::Join"][1][-1] == f":function:{STACK}-turn"


def test_roles_can_keep_their_network_permissions_after_the_functions_have_left_the_vpc(synthesized, opensearch):
    def on_interfaces(stack):
        policies = {name: role["Policies"][0]["PolicyDocument"] for name, role in stack.every("IAM::Role").items()}
        return {
            name: [each for each in policy["Statement"] if each["Resource"] == "*"]
            for name, policy in policies.items()
            if "ec2:" in str(policy)
        }

    leaving = synthesized("embedded", keepVpcPermissions="true", maxMemoryMb=512)
    assert "VpcConfig" not in leaving.template_file.read_text()
    assert on_interfaces(leaving) == on_interfaces(opensearch) != {}


def test_no_function_asks_for_more_memory_than_the_account_allows(synthesized, opensearch):
    def sizes(stack):
        return {each["MemorySize"] for each in stack.every("Lambda::Function").values()}

    capped = synthesized("embedded", keepVpcPermissions="true", maxMemoryMb=512)
    assert (sizes(capped), sizes(opensearch)) == ({512}, {512, 768, 1024, 1769})
    assert capped.template["Outputs"]["MaxMemoryMb"]["Value"] == "512"


def concurrency_of(stack):
    """The caps on turns, memory jobs and one task's agents, and each function's number of background slots."""
    triggers = stack.every("Lambda::EventSourceMapping").values()
    caps = {target(each["FunctionName"]): each["ScalingConfig"]["MaximumConcurrency"] for each in triggers}
    wave = json.loads(stack.properties("TaskWorkflow")["DefinitionString"])["States"]["Wave"]
    slots = {
        name: variables[LIMIT_VARIABLE]
        for name, each in stack.every("Lambda::Function").items()
        if LIMIT_VARIABLE in (variables := each.get("Environment", {}).get("Variables", {}))
    }
    return caps["Turn"], caps["Remember"], wave["MaxConcurrency"], slots


def test_a_new_account_keeps_two_of_its_ten_lambdas_free_and_reserves_none(assembly, opensearch):
    assert concurrency_of(assembly) == (3, 2, 3, {"A2A": "3", "Agent": "3", "Compact": "3", "Reset": "3"})
    assert concurrency_of(opensearch) == (7, 7, 25, {})
    assert "ReservedConcurrent" not in assembly.template_file.read_text() + opensearch.template_file.read_text()


def test_a_throttled_webhook_raises_an_alarm(opensearch):
    alarm = opensearch.properties("ThrottledAlarm")
    assert (alarm["Namespace"], alarm["MetricName"], alarm["Threshold"]) == ("AWS/Lambda", "Throttles", 1)
    assert alarm["Dimensions"] == [{"Name": "FunctionName", "Value": opensearch.properties("Webhook")["FunctionName"]}]


def test_cdk_adds_no_helper_function_and_a_stack_without_matrix_or_slack_has_nothing_for_them(assembly, opensearch):
    assert set(assembly.every("Lambda::Function")) == set(map(logical_id, FUNCTIONS))
    assert set(opensearch.every("Lambda::Function")) == {*map(logical_id, FUNCTIONS), "Matrix", "Slack"}
    assert [name for name in assembly.template["Resources"] if re.search("matrix|slack", name.lower())] == []


def only_statement(assembly, role):
    (policy,) = assembly.properties(target(role))["Policies"]
    (statement,) = policy["PolicyDocument"]["Statement"]
    return statement["Action"], {target(resource) for resource in listed(statement["Resource"])}


@pytest.mark.parametrize("spec", topology.WORKFLOWS, ids=lambda spec: spec.name)
def test_a_workflow_is_the_one_that_runs_locally_and_may_invoke_only_its_functions(assembly, spec):
    machine = assembly.properties(f"{logical_id(spec.name)}Workflow")
    functions = {name: logical_id(name) for name in spec.functions}
    assert (machine["DefinitionString"], machine["StateMachineType"]) == (
        definition_of(spec, max_parallel=3),
        "STANDARD",
    )
    assert set(re.findall(r"\$\{(\w+)}", machine["DefinitionString"])) == set(functions)
    assert {name: target(arn) for name, arn in machine["DefinitionSubstitutions"].items()} == functions
    assert only_statement(assembly, machine["RoleArn"]) == ("lambda:InvokeFunction", set(functions.values()))


@pytest.mark.parametrize("spec", topology.TIMERS, ids=lambda spec: spec.name)
def test_a_timer_may_invoke_only_its_function_and_waits_for_the_config(opensearch, spec):
    assembly = opensearch
    timer = assembly[f"{logical_id(spec.name)}Timer"]
    aim, function = timer["Properties"]["Target"], logical_id(spec.function)
    assert timer["Properties"]["ScheduleExpression"] == f"rate({spec.minutes} minutes)"
    assert (target(aim["Arn"]), json.loads(aim["Input"])) == (function, {"timer": spec.name})
    assert only_statement(assembly, aim["RoleArn"]) == ("lambda:InvokeFunction", {function})
    assert "Configuration" in timer["DependsOn"]


def test_only_our_schedules_may_assume_their_role_and_it_may_only_send_turns(assembly):
    (trust,) = assembly.properties("ScheduleRole")["AssumeRolePolicyDocument"]["Statement"]
    source = trust["Condition"]["StringEquals"]["aws:SourceArn"]["Fn::Join"][1][-1]
    assert trust["Principal"] == {"Service": "scheduler.amazonaws.com"}
    assert source == f":schedule-group/{assembly.properties('ScheduleGroup')['Name']}"
    assert assembly.permissions("ScheduleRole") == {("sqs:SendMessage", "TurnsQueue")}


@pytest.mark.parametrize("function", ["Turn", "Setup"])
def test_the_schedules_role_may_be_passed_to_scheduler_alone(assembly, function):
    (policy,) = assembly.properties(target(assembly.properties(function)["Role"]))["Policies"]
    (passing,) = [each for each in policy["PolicyDocument"]["Statement"] if "iam:PassRole" in listed(each["Action"])]
    assert target(passing["Resource"]) == "ScheduleRole"
    assert passing["Condition"] == {"StringEquals": {"iam:PassedToService": "scheduler.amazonaws.com"}}


def test_every_log_expires(assembly):
    groups = assembly.every("Logs::LogGroup")
    assert {group["RetentionInDays"] for group in groups.values()} == {14}
    for function in assembly.every("Lambda::Function").values():
        assert target(function["LoggingConfig"]["LogGroup"]) in groups


def test_each_route_may_invoke_its_function_within_the_gateways_time_limit(opensearch):
    assembly = opensearch
    routes = {each["RouteKey"]: each["Target"] for each in assembly.every("ApiGatewayV2::Route").values()}
    assert set(routes) == set(topology.ROUTES)
    for route, function in topology.ROUTES.items():
        integration = assembly.properties(target(routes[route]["Fn::Join"][1][-1]))
        served = target(integration["IntegrationUri"]), integration["PayloadFormatVersion"]
        assert served == (logical_id(function), "2.0")
        # A sync may outlast the push that started it, since a homeserver just pushes again.
        assert assembly.properties(logical_id(function))["Timeout"] < 30 or function == topology.MATRIX
    permissions = [each for each in assembly.every("Lambda::Permission").values() if "apigateway" in each["Principal"]]
    sources = {each["SourceArn"]["Fn::Join"][1][-1]: target(each["FunctionName"]) for each in permissions}
    assert sources == {f"/*/*{route.split()[1]}": logical_id(name) for route, name in topology.ROUTES.items()}


def resources_of(stack, function, action):
    """The end of each ARN on which a function's role allows an action."""
    (policy,) = stack.properties(target(stack.properties(function)["Role"]))["Policies"]
    statements = [each for each in policy["PolicyDocument"]["Statement"] if action in listed(each["Action"])]
    return {arn["Fn::Join"][1][-1] for each in statements for arn in listed(each["Resource"])}


@pytest.mark.parametrize("function", ["Turn", "Agent"])
def test_a_role_may_read_the_listed_log_groups_and_no_others(assembly, opensearch, function):
    assert resources_of(assembly, function, "logs:FilterLogEvents") == set()
    listed_groups = {":log-group:/ecs/shop:*", ":log-group:/aws/lambda/checkout:*"}
    assert resources_of(opensearch, function, "logs:FilterLogEvents") == listed_groups


def test_the_function_for_hooks_may_read_their_secrets_and_no_others(assembly):
    assert resources_of(assembly, "Hooks", "ssm:GetParameter") == {f":parameter/sol/{STACK}/service/hook_*"}
    assert resources_of(assembly, "Hooks", "ssm:GetParametersByPath") == set()


def test_this_accounts_alarms_reach_the_hooks_through_a_topic(opensearch):
    assert target(opensearch.template["Outputs"]["HookTopic"]["Value"]) == "HookEventsTopic"
    (subscription,) = on_topic(opensearch, "SNS::Subscription", "HookEventsTopic")
    assert (subscription["Protocol"], target(subscription["Endpoint"])) == ("lambda", "Hooks")
    (policy,) = on_topic(opensearch, "SNS::TopicPolicy", "HookEventsTopic")
    (allowed,) = [each for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == "Allow"]
    assert allowed["Condition"]["StringEquals"] == {"aws:SourceAccount": {"Ref": "AWS::AccountId"}}


def test_an_sns_event_that_is_not_delivered_or_fails_three_times_is_dead_lettered(opensearch):
    (subscription,) = on_topic(opensearch, "SNS::Subscription", "HookEventsTopic")
    assert target(subscription["RedrivePolicy"]["deadLetterTargetArn"]) == "HooksDeadQueue"
    assert target(opensearch.properties("Hooks")["DeadLetterConfig"]["TargetArn"]) == "HooksDeadQueue"
    assert ("sqs:SendMessage", "HooksDeadQueue") in opensearch.permissions(
        target(opensearch.properties("Hooks")["Role"])
    )
    assert "FifoQueue" not in opensearch.properties("HooksDeadQueue")


@pytest.mark.parametrize("action", ["bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream"])
def test_the_roles_that_call_models_may_call_the_configured_bedrock_models_and_no_others(assembly, opensearch, action):
    assert "bedrock" not in assembly.template_file.read_text()
    configured = {
        "::foundation-model/openai.gpt-oss-120b-1:0",
        "::foundation-model/openai.gpt-oss-20b-1:0",  # The preset's model for the judge.
        ":inference-profile/eu.mistral.pixtral-large-2502-v1:0",
        ":bedrock:*::foundation-model/mistral.pixtral-large-2502-v1:0",
    }
    allowed = {name: resources_of(opensearch, logical_id(name), action) for name in FUNCTIONS}
    callers = ("turn", "agent", "remember", "compact")
    assert allowed == {name: configured if name in callers else set() for name in FUNCTIONS}


@pytest.mark.parametrize("engine", ["embedded", "opensearch"])
def test_an_update_of_the_released_stack_replaces_nothing_that_holds_state(synthesized, engine):
    """The sample holds those resources as the release with format version 2 made them."""
    now = synthesized(engine)
    for name, released in json.loads((ROOT / "tests/samples/stateful-resources.json").read_text())[engine].items():
        assert now[name]["Type"] == released["Type"]
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", released["Type"]).schema
        for path in (*schema.get("createOnlyProperties", ()), *schema.get("conditionalCreateOnlyProperties", ())):
            fixed = path.split("/")[2]
            assert now[name].get("Properties", {}).get(fixed) == released["Properties"].get(fixed), (name, fixed)


def on_topic(stack, kind, topic):
    return [each for each in stack.every(kind).values() if target(each.get("TopicArn") or each["Topics"][0]) == topic]


def test_the_api_is_throttled_and_logs_nothing_that_a_caller_wrote(assembly):
    (stage,) = assembly.every("ApiGatewayV2::Stage").values()
    assert stage["DefaultRouteSettings"] == {"ThrottlingRateLimit": 20, "ThrottlingBurstLimit": 40}
    logged = set(re.findall(r"\$context\.([\w.]+)", stage["AccessLogSettings"]["Format"]))
    assert logged == {"requestId", "requestTimeEpoch", "routeKey", "status", "responseLatency", "error.responseType"}


def test_setup_runs_last_on_every_deploy_and_cannot_hang_it(assembly):
    resource, properties = assembly["Configuration"], assembly.properties("Configuration")
    kinds = ("Lambda::Function", "Lambda::Permission", "Lambda::EventSourceMapping", "ApiGatewayV2::Stage")
    kinds += ("StepFunctions::StateMachine", "S3::BucketPolicy", "Scheduler::ScheduleGroup")
    assert {name for kind in kinds for name in assembly.every(kind)} <= set(resource["DependsOn"])
    assert target(properties["ServiceToken"]) == "Setup"
    assert assembly.properties("Setup")["Timeout"] < int(properties["ServiceTimeout"]) <= 600
    assert datetime.fromisoformat(properties["Deployed"]).tzinfo


def test_the_outputs_say_where_sol_is_and_how_it_is(assembly):
    outputs = {name: output["Value"] for name, output in assembly.template["Outputs"].items()}
    assert outputs["Url"] == assembly.properties("Configuration")["BaseUrl"] == {"Fn::GetAtt": ["Api", "ApiEndpoint"]}
    assert outputs["Status"] == {"Fn::GetAtt": ["Configuration", "Status"]}


def test_a_prompt_stays_text(assembly, prompt):
    config = Config.model_validate_json(base64.b64decode(assembly.properties("Configuration")["Config"]))
    assert config.prompts == {"sol": prompt}
    assert "{{resolve" not in assembly.template_file.read_text()


def test_loopback_addresses_are_only_warned_of(assembly):
    assert "telegram.api_url: Lambda cannot reach this machine" in assembly.messages


def test_there_are_alarms_only_with_an_address_and_they_fit_the_free_tier(assembly, opensearch):
    assert not re.search("AWS::(CloudWatch|SNS)::|MetricFilter", assembly.template_file.read_text())
    alarms = opensearch.every("CloudWatch::Alarm").values()
    assert len(alarms) <= 10
    assert not any("Metrics" in alarm for alarm in alarms)


def test_every_alarm_can_reach_the_configured_address(opensearch):
    (subscription,) = on_topic(opensearch, "SNS::Subscription", "AlarmTopic")
    assert (subscription["Protocol"], subscription["Endpoint"]) == ("email", "ops@example.com")
    assert "KmsMasterKeyId" not in opensearch.properties("AlarmTopic")
    (policy,) = on_topic(opensearch, "SNS::TopicPolicy", "AlarmTopic")
    (allowed,) = [each for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == "Allow"]
    assert (allowed["Principal"], allowed["Action"]) == ({"Service": "cloudwatch.amazonaws.com"}, "sns:Publish")
    pattern = allowed["Condition"]["ArnLike"]["aws:SourceArn"]["Fn::Join"][1][-1]
    for alarm in opensearch.every("CloudWatch::Alarm").values():
        assert fnmatchcase(f":alarm:{alarm['AlarmName']}", pattern)
        assert list(map(target, alarm["AlarmActions"])) == ["AlarmTopic"]


def test_every_queue_is_watched_for_dead_letters_or_for_age(opensearch):
    alarms = [each for each in opensearch.every("CloudWatch::Alarm").values() if each["Namespace"] == "AWS/SQS"]
    age, number = "ApproximateAgeOfOldestMessage", "ApproximateNumberOfMessagesVisible"
    assert {each["Dimensions"][0]["Value"]: each["MetricName"] for each in alarms} == {
        queue["QueueName"]: age if "RedrivePolicy" in queue else number
        for queue in opensearch.every("SQS::Queue").values()
    }


def test_the_other_alarms_watch_the_namespace_that_this_stacks_functions_and_crashes_count_in(opensearch):
    ours = {logical_id(name) for name in (*FUNCTIONS, topology.MATRIX, topology.SLACK) if name not in topology.ISOLATED}
    (namespace,) = {opensearch.properties(name)["Environment"]["Variables"][NAMESPACE_VARIABLE] for name in ours}
    assert STACK in namespace
    alarms = [each for each in opensearch.every("CloudWatch::Alarm").values() if each["Namespace"] == namespace]
    assert {each["MetricName"] for each in alarms if "Dimensions" not in each} == {"Errors", "OverBudget"}
    filters = opensearch.every("Logs::MetricFilter").values()
    assert {target(each["LogGroupName"]) for each in filters} == {f"{name}Logs" for name in ours}
    counted = {(to["MetricNamespace"], to["MetricName"]) for each in filters for to in each["MetricTransformations"]}
    assert counted == {(namespace, "Errors")}
