"""Every key of Sol's two tables and its files. `kinds.py` says how each kind expires, is erased and is backed up.

Stored data depends on these spellings, so none of them may change.
"""

import hashlib
from datetime import date

from sol.aws import kinds
from sol.aws.table import Key
from sol.domain.ids import Conversation
from sol.domain.messages import MessageRef


def padded(number: int) -> str:
    """A number that sorts correctly as text."""
    return f"{number:019d}"


def conversation_of(key: Key) -> Conversation:
    """The conversation of an item whose partition is named after one."""
    return Conversation.from_key(key.pk.partition("#")[2])


def room_of(key: Key) -> int:
    """The room of an item whose partition is named after a room or a conversation."""
    return int(key.pk.partition("#")[2].partition(":")[0])


# Conversations


def line(conversation: Conversation, seq: int) -> Key:
    return Key(kinds.LINE.partition(conversation.key), padded(seq))


def ref_by_id(conversation: Conversation, ref: MessageRef) -> Key:
    holder = ref.holder if ref.fingerprint else "all"
    return Key(kinds.MESSAGE_REF.partition(f"{conversation.room}:{conversation.persona}", holder, ref.message_id))


def ref_by_content(conversation: Conversation, ref: MessageRef, occurrence: int) -> Key:
    return Key(kinds.MESSAGE_REF.partition(f"{conversation.room}:{conversation.persona}", ref.fingerprint, occurrence))


def message_identity(conversation: Conversation, ref: MessageRef) -> str:
    """A name for a message that is the same for every persona's copy of it."""
    return (ref_by_content(conversation, ref, 0) if ref.fingerprint else ref_by_id(conversation, ref)).pk


def author_entries(person: int, room: int) -> Key:
    """The sort key is the prefix of all the person's entries for this group."""
    return Key(kinds.AUTHOR.partition(person), f"{room}#")


def author_entry(person: int, conversation: Conversation, seq: int) -> Key:
    start = author_entries(person, conversation.room)
    return Key(start.pk, f"{start.sk}{padded(seq)}#{conversation.key}")


def line_of_author_entry(key: Key) -> Key:
    _, seq, conversation = key.sk.split("#")
    return line(Conversation.from_key(conversation), int(seq))


def author_mark(conversation: Conversation) -> Key:
    return Key(kinds.AUTHOR_MARK.partition(), conversation.key)


def directory_entry(conversation: Conversation) -> Key:
    return Key(kinds.DIRECTORY.partition(), conversation.key)


def filed_thread(conversation: Conversation, last_seq: int) -> Key:
    name = f"{conversation.room}:{padded(last_seq)}:{conversation.topic}:{conversation.persona}"
    return Key(kinds.FILED_THREAD.partition(), name)


def head(conversation: Conversation) -> Key:
    return Key(kinds.HEAD.partition(conversation.key))


def chosen_repository(conversation: Conversation) -> Key:
    return Key(kinds.HEAD.partition(conversation.key), "code")


def group_state(room: int) -> Key:
    return Key(kinds.GROUP_STATE.partition(room))


def last_judged(conversation: Conversation) -> Key:
    return Key(kinds.GROUP_STATE.partition(conversation.room), conversation.key)


def alias(chat_id: int) -> Key:
    return Key(kinds.ALIAS.partition(chat_id))


def trace(conversation: Conversation, line_key: Key, persona: str) -> Key:
    return Key(kinds.TRACE.partition(conversation.key), f"{line_key.sk}#{persona}")


# People

ERASURES = Key(kinds.ERASURES.partition())


def membership(person: int, room: int) -> Key:
    return Key(kinds.MEMBERSHIP.partition(person), str(room))


def removed(person: int) -> Key:
    return Key(kinds.REMOVED.partition(), str(person))


def allowed(person_or_chat: int) -> Key:
    return Key(kinds.ALLOWED.partition(), str(person_or_chat))


def erased_person(person: int) -> Key:
    return Key(kinds.TOMBSTONE.partition(), f"person {person}")


def tombstone(key: Key) -> Key:
    """It is named by a hash, since a key may hold a word, as a nickname's does."""
    return Key(kinds.TOMBSTONE.partition(), f"item {hashlib.sha256(' '.join(key).encode()).hexdigest()[:24]}")


def roster_entry(room: int, person: int) -> Key:
    return Key(kinds.ROSTER.partition(room), str(person))


def nickname(room: int, person: int, name: str) -> Key:
    return Key(kinds.ROSTER.partition(room), f"{person}#{name.casefold()}")


def gitea_link(person: int) -> Key:
    return Key(kinds.ACCOUNT_LINK.partition(person), "gitea")


def time_zone(person: int) -> Key:
    return Key(kinds.SCHEDULE.partition(person), "zone")


# The inbox


def inbox_entry(conversation: Conversation, entry: str) -> Key:
    return Key(kinds.INBOX.partition(conversation.key), entry)


def step(conversation: Conversation, entry: str, name: str = "") -> Key:
    """Without `name`, the sort key is the prefix of all the entry's steps."""
    return Key(kinds.STEPS.partition(conversation.key), f"{entry}#{name}")


def lease(conversation: Conversation) -> Key:
    return Key(kinds.LEASE.partition(conversation.key))


def stop(conversation: Conversation) -> Key:
    return Key(kinds.STOP.partition(conversation.key))


def once(name: str) -> Key:
    return Key(kinds.ONCE.partition(name))


# Channels

NATIVE_ID_COUNTER = Key(kinds.NATIVE_ID_COUNTER.partition())


def number_of_native_id(channel: str, native_id: str) -> Key:
    return Key(kinds.NATIVE_ID.partition(channel, native_id))


def native_id_of_number(number: int) -> Key:
    return Key(kinds.NATIVE_ID.partition(number))


def poll(poll_id: str) -> Key:
    return Key(kinds.POLL.partition(), poll_id)


def hook_storm(hook: str) -> Key:
    return Key(kinds.HOOK_STORM.partition(hook))


def flood_wait(account_id: int, chat_id: int) -> Key:
    return Key(kinds.FLOOD.partition(account_id, chat_id))


def preview_slot(account_id: int, chat_id: int) -> Key:
    return Key(kinds.FLOOD.partition(account_id, chat_id), "preview")


# Memory

BACKLOG = Key(kinds.BACKLOG.partition())


def note(room: int, at: int, digest: str) -> Key:
    return Key(kinds.NOTE.partition(room), f"{at:010d}#{digest}")


def fact(room: int, person: int, seq: int, index: int) -> Key:
    return Key(kinds.FACT.partition(room), f"{person}#{padded(seq)}#{index}")


def episode(room: int, persona: str, seq: int, topic: int) -> Key:
    return Key(kinds.EPISODE.partition(room), f"{persona}#{padded(seq)}#{topic}")


def record(room: int, seq: int, digest: str = "") -> Key:
    """`seq` is that of its last source, so a room's records sort by time."""
    return Key(kinds.RECORD.partition(room), f"{padded(seq)}#{digest}")


def record_lookup(record: Key, label: str) -> Key:
    return Key(kinds.RECORD_LOOKUP.partition(room_of(record)), f"{label}#{record.sk}")


def record_lookup_state(room: int) -> Key:
    """Without this item, a room's entries are made anew from its records."""
    return Key(kinds.RECORD_LOOKUP.partition(room))


def quote(room: int, seq: int, digest: str) -> Key:
    """`room` is the quoted one, and `seq` that of the latest line quoted."""
    return Key(kinds.QUOTE.partition(room), f"{padded(seq)}#{digest}")


def finding(room: int, task_id: str, path: str = "") -> Key:
    """Without `path`, the sort key is the prefix of all the task's findings."""
    return Key(kinds.FINDING.partition(room), f"{task_id}#{path}")


def digest(room: int, day: date) -> Key:
    return Key(kinds.DIGEST.partition(room), day.isoformat())


def learned_history(room: int, day: date) -> Key:
    return Key(kinds.LEARNED_HISTORY.partition(room), day.isoformat())


def learning_calls(room: int, day: date) -> Key:
    return Key(kinds.LEARNING_CALLS.partition(room), day.isoformat())


def lane_partition(lane: str, room: int) -> str:
    return kinds.MEMORY_JOB.partition(f"{lane}:{room}")


def memory_job(lane: str, room: int, at: float, nonce: str) -> Key:
    return Key(lane_partition(lane, room), f"{padded(int(at * 1e6))}#{nonce}")


def lane_of_job(key: Key) -> str:
    return kinds.MEMORY_JOB.name_in(key).partition(":")[0]


def room_of_job(key: Key) -> int:
    return int(key.pk.rpartition(":")[2])


def time_of_job(key: Key) -> float:
    return int(key.sk.partition("#")[0]) / 1e6


def agenda_entry(job_kind: str, room: int | None = None, name: str = "") -> Key:
    """Without `room`, the sort key is the prefix of all entries for this kind of job."""
    return Key(kinds.AGENDA.partition(), f"{job_kind}#" + ("" if room is None else f"{room}#{name}"))


def compaction(conversation_key: str, cause: str) -> Key:
    return Key(kinds.COMPACTION.partition(conversation_key), cause)


# Documents and skills

DOCUMENTS_FOLDER = "documents/"
SKILLS_FOLDER = "skills/"


def document(room: int, document_id: str) -> Key:
    return Key(kinds.DOCUMENT.partition(room), document_id)


def passage(room: int, document_id: str, number: int) -> Key:
    return Key(kinds.PASSAGE.partition(room), f"{document_id}#{number:05d}")


def documents_folder(room: int, person: int | None = None) -> str:
    """The files of a room, or those that one person brought to it. That is how erasure finds them."""
    return f"{DOCUMENTS_FOLDER}{room}/" + ("" if person is None else f"{person}/")


def skill(room: int, name: str, version: int, call: str) -> Key:
    return Key(kinds.SKILL.partition(room), f"{name}#{version:05d}#{call}")


def skill_text(skill_key: Key) -> Key:
    return Key(kinds.SKILL_TEXT.partition(room_of(skill_key)), skill_key.sk)


def skill_file(digest: str) -> str:
    return f"{SKILLS_FOLDER}{digest}.json.gz"


# Tools, tasks and schedules


def approval(person: int, request_id: str) -> Key:
    """Filed under the person who may approve, so that nobody else's press can even find it."""
    return Key(kinds.APPROVAL.partition(person), request_id)


def undo(change_id: str, part: str = "") -> Key:
    """Without `part`, the sort key is the prefix of all the change's parts."""
    return Key(kinds.UNDO.partition(), f"{change_id}#{part}")


def audit_entry(at: float, call: str) -> Key:
    return Key(kinds.AUDIT.partition(), f"{at:017.6f}#{call}")


def login_value(person: int, name: str) -> Key:
    """One of a person's values in the MCP SDK's store, such as their tokens for one server."""
    return Key(kinds.LOGIN.partition(person), name)


def held_login_value(person: int, server: str, name: str = "") -> Key:
    """Tokens that wait for the person to prove that it was they who signed in."""
    return Key(kinds.LOGIN.partition(person), f"held:{server}:{name}")


def login_link(person: int, server: str) -> Key:
    return Key(kinds.LOGIN.partition(person), f"link:{server}")


def login_flow(name: str) -> Key:
    """What a callback finds by its `state` alone, before it is known whose it is."""
    return Key(kinds.LOGIN_FLOW.partition(name))


def sandbox_entry(room: int, kind: str, name: str) -> Key:
    return Key(kinds.SANDBOX.partition(room), f"{kind}#{name}")


def symbols_part(repository: str, edition: int, number: int) -> Key:
    return Key(kinds.SYMBOLS.partition(repository.lower()), f"{edition}#{number:03}")


def task(conversation_key: str, task_id: str) -> Key:
    return Key(kinds.TASK.partition(conversation_key), task_id)


def agent(task_id: str, path: str) -> Key:
    return Key(kinds.AGENT.partition(task_id), path)


def agent_step(task_id: str, path: str, name: str = "") -> Key:
    """Without `name`, the sort key is the prefix of all the agent's steps."""
    return Key(kinds.AGENT_STEPS.partition(task_id), f"{path}#{name}")


def task_question(task_id: str) -> Key:
    """It is filed with the agents' steps, so that it is deleted with them."""
    return agent_step(task_id, "", "question")


def schedule(schedule_id: str) -> Key:
    return Key(kinds.SCHEDULE.partition(schedule_id.partition("-")[0]), schedule_id)


def schedule_owner(room: int, person: int | str = "") -> Key:
    """Says that a person has made schedules in a group. Without `person`, the sort key is the prefix of them all."""
    return Key(kinds.SCHEDULE.partition(room), f"owner#{person}")


def schedule_owners_complete(room: int) -> Key:
    return Key(kinds.SCHEDULE.partition(room), "owners")


def heartbeat_news(room: int) -> Key:
    return Key(kinds.SCHEDULE.partition(room), "news")


# Following up


def follow_up(person: int) -> Key:
    return Key(kinds.FOLLOW_UP.partition(person))


def watch(room: int, watch_id: str) -> Key:
    return Key(kinds.WATCH.partition(room), watch_id)


def watched_line(watch_id: str, line_key: Key, wording: int) -> Key:
    """`wording` is a checksum of the line's words, so that an edited line counts as a new one."""
    return Key(kinds.WATCHED.partition(watch_id), f"{line_key.sk}#{kinds.LINE.name_in(line_key)}#{wording}")


def watching_calls(day: date) -> Key:
    return Key(kinds.WATCHED.partition(), day.isoformat())


def standup(room: int, standup_id: str, person: int | str = "-") -> Key:
    """A member's draft, or without `person` the standup itself. With "", the sort key is the prefix of them all."""
    return Key(kinds.STANDUP.partition(room), f"{standup_id}#{person}")


# Models


def cooldown(model: str) -> Key:
    return Key(kinds.COOLDOWN.partition(model))


def spend(day: date, account: int | str, owner: int | str = "-") -> Key:
    return Key(kinds.SPEND.partition(day, account), str(owner))


# A2A


def caller_task(caller: str, persona: str, task_id: str = "") -> Key:
    return Key(kinds.CALLER_TASK.partition(caller, persona), task_id)


def caller_task_entry(task_id: str, name: str = "") -> Key:
    return Key(kinds.CALLER_TASK_PARTS.partition(task_id), f"entry#{name}")


def caller_task_push(task_id: str, config_id: str = "") -> Key:
    return Key(kinds.CALLER_TASK_PARTS.partition(task_id), f"push#{config_id}")


def caller_file(file_id: str, chunk: int = 0) -> Key:
    return Key(kinds.CALLER_FILE.partition(file_id), padded(chunk))


def caller_rate(caller: str, minute: int) -> Key:
    return Key(kinds.CALLER_RATE.partition(caller), str(minute))


def outside_agent(name: str) -> Key:
    return Key(kinds.OUTSIDE_AGENT.partition(), name)


# Matrix


def matrix_identity(user: str) -> Key:
    return Key(kinds.MATRIX.partition("identity"), user)


def matrix_room(room_id: str) -> Key:
    return Key(kinds.MATRIX.partition("room"), room_id)


def matrix_chat(chat_id: int, persona: str = "") -> Key:
    return Key(kinds.MATRIX.partition("chat"), f"{chat_id}#{persona}")


def matrix_event(number: int) -> Key:
    return Key(kinds.MATRIX.partition("event", number))


def matrix_device(user: str, name: str) -> Key:
    return Key(kinds.MATRIX_DEVICE.partition(user), name)


def matrix_session(user: str, name: str) -> Key:
    return Key(kinds.MATRIX_SESSION.partition(user), name)


def matrix_lease(user: str) -> Key:
    return Key(kinds.MATRIX_LEASE.partition(user))


# Slack

SLACK_APPS = Key(kinds.SLACK_APP.partition())


def slack_reached(persona: str) -> Key:
    return Key(kinds.SLACK_APP.partition(), f"reached#{persona}")


def slack_check(slack_id: str) -> Key:
    return Key(kinds.SLACK_CHECK.partition(slack_id))


def slack_file(file_id: str, persona: str, message: str = "") -> Key:
    """Without `message`, the sort key is the prefix of all the messages in which a persona has seen the file."""
    return Key(kinds.SLACK_FILE.partition(file_id), f"{persona}#{message}")


def slack_vote(channel: str, ts: str, user: str = "") -> Key:
    return Key(kinds.SLACK_VOTE.partition(channel, ts), user)


# Operating

WEBHOOK_CONFIG = Key(kinds.CONFIG.partition(), "gate")
SETTINGS = Key(kinds.CONFIG.partition(), "settings")
WRITTEN_SETTINGS = Key(kinds.CONFIG.partition(), "written")
CODE_DIGEST = Key(kinds.CONFIG.partition(), "code")
FILLED_INDEX = Key(kinds.CONFIG.partition(), "index")
CALLER_TOKENS = Key(kinds.CONFIG.partition(), "callers")
API_URL = Key(kinds.CONFIG.partition(), "url")
REVISION = Key(kinds.REVISION.partition())


def slot(number: int) -> Key:
    return Key(kinds.SLOT.partition(), str(number))


def redrive_note(key: Key) -> Key:
    return Key(kinds.REDRIVE.partition(), f"{key.pk}#{key.sk}")


def proof(token: str) -> Key:
    return Key(kinds.PROOF.partition(), hashlib.sha256(token.encode()).hexdigest())


def restore_receipt(checksum: str) -> Key:
    return Key(kinds.RESTORE.partition(), checksum)
