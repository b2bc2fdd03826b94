"""The `[schedules]` and `[autopilot]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, model_validator

from sol.config.cron import checked
from sol.config.fields import AnyCase, Name, Section
from sol.config.matrix import is_matrix_id, user_or_room
from sol.config.slack import is_slack_id
from sol.domain.ids import Conversation

MAX_TEXT = 2000

Cron = Annotated[str, AfterValidator(checked)]
ScheduleKind = Annotated[Literal["reminder", "job"], AnyCase]
Hour = Annotated[int, Field(ge=0, le=24)]


class ScheduleSettings(Section):
    per_person: int = Field(20, ge=0, le=200, description="Schedules that one person may have.")
    shortest_minutes: int = Field(15, ge=1, le=1440, description="Least time between two runs of a person's schedule.")


class Posting(Section):
    chat: int = Field(description="Id of the group, channel, room or person that it speaks to.")
    written_chat: str | None = Field(None, validation_alias=AliasChoices("written_chat", "matrix_chat"))
    """`chat` as it was written, if that is no number. It gets one when the config is published.

    A config that a stack has stored may call it `matrix_chat`.
    """
    topic: int = Field(0, ge=0, description="The topic there.")
    persona: Name | None = Field(None, description="Who speaks. Default: the first persona.")

    @model_validator(mode="before")
    @classmethod
    def _set_written_id_aside(cls, table: Any) -> Any:
        chat = table.get("chat") if isinstance(table, dict) else None
        if not (isinstance(chat, str) and (is_matrix_id(chat) or is_slack_id(chat))):
            return table
        return table | {"chat": 0, "written_chat": user_or_room(chat) if is_matrix_id(chat) else chat.strip()}

    def conversation(self, room: int, first_persona: str) -> tuple[Conversation, str]:
        """Where it speaks, and as which persona. `room` is that of its chat."""
        persona = self.persona or first_persona
        return Conversation(room, self.topic, persona if room > 0 else ""), persona


class JobSettings(Posting):
    cron: Cron = Field(description="When it runs: five-field cron, in `timezone`.")
    text: str = Field(min_length=1, max_length=MAX_TEXT, description="What the model is asked, or a reminder says.")
    kind: ScheduleKind = Field("job", description="A `reminder` sends the text as it is, with no model call.")


class HeartbeatSettings(Posting):
    chat: int = Field(0, description="Id of the group, channel, room or person that it speaks to.")
    checklist: str | None = Field(None, description="Path of a Markdown checklist. Without one there is no heartbeat.")
    every_minutes: Literal[5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440] = Field(
        60, description="Time between beats: 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720 or 1440."
    )
    active_hours: tuple[Hour, Hour] = Field(
        (9, 18), description="From this hour until that, in `timezone`. `[22, 6]` is the night, `[0, 24]` always."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.checklist and not (self.chat or self.written_chat):
            raise ValueError("give the chat that it speaks to")
        if self.active_hours[0] == self.active_hours[1]:
            raise ValueError("active_hours is empty; [0, 24] is the whole day")
        return self

    @property
    def hours(self) -> list[int]:
        start, end = self.active_hours
        return [(start + hour) % 24 for hour in range((end - start) % 24 or 24)]

    @property
    def cron(self) -> str:
        minutes, hours = range(0, 60, self.every_minutes), self.hours[:: max(1, self.every_minutes // 60)]
        return f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *"


class AutopilotSettings(Section):
    jobs: dict[Name, JobSettings] = Field({})
    heartbeat: HeartbeatSettings = HeartbeatSettings()
