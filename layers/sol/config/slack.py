"""The `[slack]` table of `sol.toml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from sol.config.fields import OneOrMany, Section, Url

_ID = r"[A-Z0-9]{2,30}"


def _member(written: str) -> str:
    if not re.fullmatch(f"[UW]{_ID}", member := written.strip()):
        raise ValueError('give a member id, such as "U012AB3CD": in Slack, open the profile, then ⋮ and Copy member ID')
    return member


def _channel(written: str) -> str:
    """A channel's link will do, since that is what Slack's menu copies."""
    if not (found := re.fullmatch(rf"(?:https://\S+/archives/)?([CG]{_ID})/?", written.strip())):
        raise ValueError('give the channel\'s id, such as "C012AB3CD", or its link: a name can pass to another channel')
    return found[1]


def is_slack_id(text: str) -> bool:
    return re.fullmatch(f"[UWCG]{_ID}", text.strip()) is not None


_Members = Annotated[tuple[Annotated[str, AfterValidator(_member)], ...], OneOrMany]
_Channels = Annotated[tuple[Annotated[str, AfterValidator(_channel)], ...], OneOrMany]


class SlackSettings(Section):
    admins: _Members = Field((), description="Member ids of the people who run Sol. They may DM it.")
    users: _Members = Field((), description="Member ids of others who may DM it. So may full members of `channels`.")
    channels: _Channels = Field((), description="Ids of the channels and group DMs that Sol takes part in.")
    open_channels: _Channels = Field((), description="Channels whose history every group without guests may draw on.")
    api_url: Url = Field("https://slack.com/api/", validate_default=True, description="The Web API.")

    @property
    def is_on(self) -> bool:
        """Listing anyone or anything turns Slack on."""
        return bool(self.admins or self.users or self.channels or self.open_channels)
