"""The one list of channels and features."""

from sol.channels.matrix import feature as matrix
from sol.channels.slack import feature as slack
from sol.channels.telegram import feature as telegram
from sol.features.a2a import feature as a2a
from sol.features.cloudwatch import feature as cloudwatch
from sol.features.documents import feature as documents
from sol.features.follow_up import feature as follow_up
from sol.features.gitea import feature as gitea
from sol.features.hooks import feature as hooks
from sol.features.kratos import feature as kratos
from sol.features.mcp import feature as mcp
from sol.features.research import feature as research
from sol.features.sandbox import feature as sandbox
from sol.features.saved import feature as saved
from sol.features.schedules import feature as schedules
from sol.features.sending import feature as sending
from sol.features.skills import feature as skills
from sol.features.slack_history import feature as slack_history
from sol.features.team import feature as team
from sol.features.web import feature as web
from sol.wiring.feature import CommandGroup

INSTALLED = [
    telegram.FEATURE,
    matrix.FEATURE,
    slack.FEATURE,
    team.FEATURE,
    documents.FEATURE,
    skills.FEATURE,
    saved.FEATURE,
    schedules.FEATURE,
    follow_up.FEATURE,
    research.FEATURE,
    sending.FEATURE,
    sandbox.FEATURE,
    web.FEATURE,
    cloudwatch.FEATURE,
    gitea.FEATURE,
    kratos.FEATURE,
    mcp.FEATURE,
    hooks.FEATURE,
    a2a.FEATURE,
    slack_history.FEATURE,
]

COMMAND_GROUPS = [
    CommandGroup("your day", "brief catchup", ["/brief weekdays 8:30", "/catchup tuesday"]),
    CommandGroup(
        "the team's record",
        "todo decisions history export",
        ["/todo add send the offer by friday", "/decisions billing"],
    ),
    CommandGroup(
        "following through",
        "standup watches nudges schedules",
        ["tell me when the deploy is fixed", "remind me tomorrow at 9 to call the bank"],
    ),
    CommandGroup("this conversation", "stop undo why quiet new compact status usage tasks agents help", ["/quiet 2h"]),
    CommandGroup("what i keep", "remember memory docs skills forget erase", ["/remember we deploy on Tuesdays"]),
    CommandGroup("other services", "code connect disconnect"),
    CommandGroup("for admins", "allow disallow remove readmit backfill link unlink"),
]
"""As /help and a channel's own menu show them. Any other command comes last."""

TOOL_ORDER = """
    react read_document read_history run_code remember list_saved forget schedule change_schedule set_timezone search
    send_file send_chart send_poll use_skill save_skill stay_quiet code_symbols research delegate correct_record
    add_record track_action_items watch set_nickname web_search read_page
""".split()  # noqa: SIM905
"""As a model sees them, and as `sol eval` has measured them. Any other tool comes first."""
