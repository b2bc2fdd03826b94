"""The topology as one CloudFormation stack."""

from functools import partial

from aws_cdk import CfnOutput, Stack
from constructs import Construct

from sol.config.settings import Config
from sol_infra import outputs, topology
from sol_infra.bundles import Bundles
from sol_infra.concurrency import Shares
from sol_infra.constructs.alarms import Alarms
from sol_infra.constructs.api import Api
from sol_infra.constructs.bucket import Bucket
from sol_infra.constructs.configuration import Configuration
from sol_infra.constructs.function import Function, SharedCode, function_resource
from sol_infra.constructs.hook_events import HookEvents
from sol_infra.constructs.index import Collection
from sol_infra.constructs.models import bedrock_models
from sol_infra.constructs.queue import Queue
from sol_infra.constructs.resource import acknowledge_wildcards, log_groups, secrets
from sol_infra.constructs.schedules import Schedules
from sol_infra.constructs.table import Table
from sol_infra.constructs.timer import Timer
from sol_infra.constructs.workflow import Workflow, workflow_resource
from sol_infra.context import DeployContext

_WILDCARDS = {
    topology.HOOK_SECRETS: "It stands for the hooks' names, so that adding a hook needs no deploy.",
    topology.SLACK_SECRETS: "It stands for the personas' names, so that adding a persona needs no deploy.",
    topology.LOG_GROUPS: "It stands for the streams of one log group that the config lists.",
    topology.MODELS: "It stands for the regions to which one inference profile of the config routes.",
}


class SolStack(Stack):
    def __init__(self, scope: Construct, config: Config, bundles: Bundles, context: DeployContext, now: float) -> None:
        settings, search = config.settings.aws, config.settings.search
        super().__init__(scope, settings.stack, description="Sol, an AI teammate for Telegram")

        tables = [Table(self, spec) for spec in topology.TABLES]
        queues = [Queue(self, spec) for spec in topology.QUEUES]
        index = Collection(self, search.max_ocu) if search.engine == "opensearch" else Bucket(self, topology.INDEX)
        files = Bucket(self, topology.FILES)
        resources = secrets(self) | {topology.INDEX: index.resource, topology.FILES: files.resource}
        resources[topology.LOG_GROUPS] = log_groups(self, config.settings.tools.cloudwatch.log_groups)
        resources |= {name: function_resource(self, name) for name in topology.ISOLATED}
        resources |= {spec.name: workflow_resource(self, spec) for spec in topology.WORKFLOWS}
        for table in tables:
            resources |= table.resources
        for queue in queues:
            resources |= queue.resources
        schedules = Schedules(self, resources[topology.SCHEDULED_QUEUE])
        resources |= schedules.resources
        resources[topology.MODELS] = bedrock_models(self, config.settings)
        if hook_events := HookEvents(self) if config.settings.sns_hooks else None:
            resources[topology.HOOKS_DEAD] = hook_events.dead_letters

        code = SharedCode(self, bundles, settings)
        shares = Shares.of(context.lambda_limit, settings.max_concurrency)
        max_memory_mb = settings.max_memory_mb or context.max_memory_mb
        function = partial(
            Function,
            background_slots=shares.background,
            keep_vpc_permissions=context.keep_vpc_permissions,
            max_memory_mb=max_memory_mb,
        )
        built = [
            (spec, function(self, spec, code, resources, settings)) for spec in topology.functions(config.settings)
        ]
        index.admit({each.role: spec.grants[topology.INDEX] for spec, each in built if topology.INDEX in spec.grants})
        files.admit(each.role for spec, each in built if topology.FILES in spec.grants)
        schedules.admit(each.role for spec, each in built if topology.SCHEDULES in spec.grants)
        for spec, each in built:
            for name in _WILDCARDS.keys() & spec.grants.keys():
                acknowledge_wildcards(each.role, resources[name], _WILDCARDS[name])
        functions = {spec.name: each.handler for spec, each in built}
        workflows = [Workflow(self, spec, functions, shares.agents_in_a_task) for spec in topology.WORKFLOWS]
        triggers = [queue.feed(functions[queue.consumer], shares.for_queue(queue.name)) for queue in queues]
        api = Api(self, functions, settings)
        if hook_events:
            hook_events.feed(functions["hooks"])
            advice = "Give this to alarms as their action"
            CfnOutput(self, outputs.HOOK_TOPIC, value=hook_events.topic.topic_arn, description=advice)
            CfnOutput(self, outputs.HOOK_DEAD_LETTERS, value=hook_events.dead_letters.address)
        if settings.alarm_email:
            # An isolated function raises no alarm of its own: its caller tells the asker.
            logs = [each.logs for spec, each in built if spec.name not in topology.ISOLATED]
            Alarms(self, settings.alarm_email, topology.alarms(config.settings), logs)

        # Telegram starts delivering as soon as setup registers the webhooks, so setup must run last.
        configuration = Configuration(self, functions["setup"], config, api.url, now)
        configuration.node.add_dependency(api, index, files, schedules, *functions.values(), *workflows, *triggers)
        for timer in topology.timers(config.settings):
            # A schedule fires as soon as it exists, and its function needs the published config.
            Timer(self, timer, functions[timer.function]).node.add_dependency(configuration)

        CfnOutput(self, "Url", value=api.url, description="The HTTP API")
        CfnOutput(self, "Status", value=configuration.status, description="What is connected, and what is missing")
        CfnOutput(self, outputs.LAMBDA_LIMIT, value=str(context.lambda_limit))
        if context.max_memory_mb:
            CfnOutput(self, outputs.MAX_MEMORY, value=str(context.max_memory_mb))
        for name, output in outputs.ADDRESSES.items():
            CfnOutput(self, output, value=resources[name].address)
