"""A timer: starts what is due of the agenda, resets, records, digests and polls, and the jobs that wait for budget."""

from typing import Any
from zoneinfo import ZoneInfo

from aws_lambda_powertools.utilities.typing import LambdaContext

from sol.aws.runtime import Handler, LambdaEvent, Runtime, on_lambda
from sol.aws.slots import BackgroundSlots
from sol.config.published import read_config_json
from sol.config.settings import Config
from sol.conversation.directory import Directory
from sol.domain.clock import Deadline
from sol.features.follow_up.review import start_first_reviews
from sol.features.team.learning import start_learning
from sol.inbox.polls import Polls
from sol.jobs.agenda import Agenda
from sol.jobs.backlog import Backlog
from sol.jobs.queue import MemoryJobs
from sol.memory.compaction_requests import Compactions
from sol.memory.filing import start_filing
from sol.memory.resets import start_resets
from sol.privacy.author_upkeep import start_author_checks
from sol.wiring.container import Container

SPARE_SECONDS = 15


def build(runtime: Runtime) -> Handler:
    work = runtime.table("work")

    def handle(_event: LambdaEvent, context: LambdaContext) -> dict[str, Any]:
        config = Config.model_validate_json(read_config_json(work))
        stores, settings = Container(runtime, config), config.settings
        stores.get(Backlog).wake()
        stores.get(Polls).close_due()
        entries = list(stores.get(Directory).current())
        start_filing(entries, stores.get(MemoryJobs), runtime.clock())
        start_learning(entries, stores.get(MemoryJobs), ZoneInfo(settings.timezone), runtime.clock())
        on_the_agenda = stores.get(Agenda).start_due(stores.get(MemoryJobs), runtime.clock())
        start_first_reviews(entries, stores.get(MemoryJobs), on_the_agenda)
        start_author_checks(entries, stores.get(MemoryJobs), runtime.clock())
        deadline = Deadline.after(context.get_remaining_time_in_millis() / 1000 - SPARE_SECONDS)
        slots = BackgroundSlots.of(runtime).limit
        return {"started": start_resets(entries, stores.get(Compactions), settings, runtime.clock(), deadline, slots)}

    return handle


handler = on_lambda(build)
