"""A strict Slack on loopback. `Slack` is the whole interface; see its docstring."""

from tests.support.slack.contract import EVENTS, SCOPES
from tests.support.slack.model import App, Call, Delivery, Fault, Message
from tests.support.slack.simulator import Slack

__all__ = ["EVENTS", "SCOPES", "App", "Call", "Delivery", "Fault", "Message", "Slack"]
