"""Money is reserved before it is spent."""

import asyncio
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sol.budget.errors import BudgetBusy, CapReached
from sol.budget.guard import BudgetGuard
from sol.budget.ledger import Ledger
from sol.budget.payer import Payer, charged_to, current_payer
from sol.config.settings import Settings
from sol.domain.clock import DAY, HOUR, Deadline
from sol.models import metering
from sol.models.catalog import Catalog
from sol.models.errors import NoAnswer
from sol.models.messages import Message
from sol.models.presets import PRESETS
from sol.models.prices import Use, cost, has_known_price, is_free, unpriced_note
from sol.models.wire import Transcription
from tests.support.models import models_for
from tests.support.provider import Broken, Stall, Status
from tests.support.team import ANA, BO, ROOM, Team

# A reply of the full 4,096 tokens from `big` costs 40,960 millionths of a dollar.
PRICES = {"big": {"input": 0, "output": 10}, "cheap": {"input": 0, "output": 1}}
WORST = 40_960


class Books:
    def __init__(self, team):
        self.team, self.provider = team, team.provider
        self.work = team.stack.operator.table("work")
        self.url, self.chain, self.budget = team.provider.url, ["acme/big"], {}

    @property
    def settings(self):
        providers = {"acme": {"base_url": self.url, "prices": PRICES}}
        return Settings(timezone="Asia/Tokyo", providers=providers, models={"chat": self.chain}, budget=self.budget)

    @property
    def ledger(self):
        return Ledger(self.work, self.settings, self.team.clock)

    @property
    def spent(self):
        return self.ledger.today().total

    def reserve(self, amount, **payer):
        return self.ledger.reserve(Payer(**payer), "chat", amount, 60)

    def spend(self, amount, **payer):
        """The cap that refuses it, if any."""
        try:
            self.ledger.settle(self.reserve(amount, **payer), amount)
        except CapReached as refusal:
            return refusal.cap
        return None

    def run(self, use):
        async def main():
            models = models_for(Catalog(self.settings, {}), self.work, self.team.clock)
            try:
                return await use(models)
            finally:
                await models.aclose()

        return asyncio.run(main())

    def failure(self, seconds=30):
        with pytest.raises(NoAnswer) as raised:
            self.run(lambda models: ask(models, seconds))
        return raised.value


def ask(models, seconds=30):
    return models.complete("chat", lambda _: [Message("user", "hello")], deadline=Deadline.after(seconds))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Team(tmp_path_factory.mktemp("budget"))) as team:
        yield team


@pytest.fixture
def books(shared):
    shared.clock.now += DAY
    return Books(shared)


@pytest.fixture
def priced(tmp_path):
    with closing(Team(tmp_path, models={"embed": "acme/vectors"})) as team:
        prices = {name: {"input": 1, "output": 1} for name in ("big", "small", "judge", "vectors")}
        team.configure(providers={"acme": {"base_url": team.provider.url, "prices": prices}})
        yield team


def test_racing_agents_stay_under_the_cap(books):
    books.budget = {"daily_usd": 0.1}

    def attempt(_):
        try:
            return books.reserve(30_000).amount
        except BudgetBusy:
            return 0

    with ThreadPoolExecutor(25) as pool:
        assert sum(pool.map(attempt, range(25))) == books.spent == 90_000


def test_calls_wait_for_what_others_give_back(books):
    books.budget = {"daily_usd": 0.1}
    replies = books.run(lambda models: asyncio.wait_for(_together(models, 5), 60))
    assert books.spent == 10 * sum(reply.output_tokens for reply in replies) > 0


async def _together(models, count):
    return await asyncio.gather(*(ask(models) for _ in range(count)))


def test_an_open_reservation_is_not_the_cap_until_its_call_must_be_dead(books):
    books.budget = {"daily_usd": 0.05}
    books.reserve(WORST)
    assert books.failure(seconds=1).reason == "unavailable"
    books.team.clock.now += 62
    assert books.failure().reason == "budget"


def test_a_repeated_settlement_gives_nothing_back_twice(books):
    reservation = books.reserve(100)
    for _ in range(2):
        books.ledger.settle(reservation, 30)
    assert books.spent == 30


def test_the_day_turns_in_the_teams_zone_and_a_call_settles_on_the_day_it_began(books):
    reservation = books.reserve(100)
    books.team.clock.now += 4 * HOUR
    books.ledger.settle(reservation, 30)
    assert books.spent == 0
    books.team.clock.now -= 4 * HOUR
    assert books.spent == 30


def test_a_large_cap_is_spread_over_keys_and_holds_when_it_is_raised(books):
    for cap, calls in ((250, 25), (410, 16)):
        books.budget = {"daily_usd": cap}
        assert [books.spend(10_000_000) for _ in range(calls + 1)] == [None] * calls + ["day"]
        assert books.spent == cap * 1_000_000
    assert sum(item.get("micros") == 100_000_000 for item in books.team.stack.cloud.read_table("work")) == 4


def test_a_call_that_a_persons_cap_refuses_takes_nothing_from_the_day(books):
    books.budget = {"person_usd": 0.0003}
    assert [books.spend(200, person=ANA) for _ in range(2)] == [None, "person"]
    assert (books.spent, books.ledger.today().by_person) == (200, {str(ANA): 200})


def test_a_persons_small_change_shares_a_write_and_none_is_lost(books):
    ledger = books.ledger
    for amount, counted in ((3, 0), (500, 503), (4, 503)):
        ledger.settle(ledger.reserve(Payer(person=ANA), "chat", amount, 60), amount)
        assert ledger.today().by_person.get(str(ANA), 0) == counted
    asyncio.run(BudgetGuard(ledger).wait_until_settled())
    assert (books.spent, ledger.today().by_person) == (507, {str(ANA): 507})


def test_each_cap_stops_only_its_own(books):
    books.budget = {"daily_usd": 0.001, "person_usd": 0.0003, "task_usd": 0.0002}
    assert [books.spend(200, person=person) for person in (ANA, ANA, BO)] == [None, "person", None]
    assert [books.spend(200, task=task) for task in ("a.1", "a.1", "b[0]")] == [None, "task", None]
    assert [books.spend(1, background=True), books.spend(200), books.spend(1)] == ["background", None, "day"]


@pytest.mark.parametrize(
    ("response", "owed"),
    [(Status(429), 0), (Status(503), 0), (Status(504), WORST), (Broken("half a"), WORST)],
    ids=repr,
)
def test_a_refusal_is_free_and_an_unknown_outcome_costs_its_reservation(books, response, owed):
    books.provider.script("big", response)
    books.failure()
    assert books.spent == owed


def test_a_provider_that_takes_no_connection_costs_nothing(books):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        books.url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        assert (books.failure().reason, books.spent) == ("unavailable", 0)


def test_a_cancelled_call_costs_its_reservation(books):
    books.provider.script("big", Stall())
    before = len(books.provider.requests)

    async def cancel(models):
        call = asyncio.create_task(ask(models))
        while len(books.provider.requests) == before and not call.done():
            await asyncio.sleep(0.01)
        call.cancel()
        await asyncio.wait([call])

    books.run(cancel)
    assert books.spent == WORST


def test_a_cheaper_model_answers_when_the_first_does_not_fit(books):
    books.budget, books.chain = {"daily_usd": 0.01}, ["acme/big", "acme/cheap"]
    assert books.run(ask).model == "acme/cheap"


def test_a_model_with_no_price_is_charged_at_the_stated_one_and_named(books):
    books.chain = ["acme/new"]
    reply = books.run(ask)
    assert books.spent == 5 * reply.input_tokens + 25 * reply.output_tokens
    assert re.search(r"acme/new.*: counted at \$5 in and \$25 out", unpriced_note(Catalog(books.settings, {})))


@pytest.mark.parametrize(
    ("provider", "model"), [("scaleway", "mistral-medium-3.5-128b"), ("scaleway", "unheard-of"), ("acme", "big")]
)
def test_the_cap_in_dollars_holds_for_every_model(make_team, provider, model):
    team = make_team(budget={"daily_usd": 0.000001, "daily_tokens": 20_000_000})
    preset = {"preset": provider} if provider in PRESETS else {}
    team.configure(providers={"acme": {"base_url": team.provider.url, **preset}}, models={"chat": [f"acme/{model}"]})
    assert "budget for models is used up" in team.command(ANA, "hello")
    assert team.provider.requests == []


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "embedded"])
def test_every_model_that_a_preset_chooses_has_a_price(name):
    preset = PRESETS[name]
    chosen = [f"{name}/{each}" for each in {*preset.defaults.values(), preset.embed, preset.transcribe} if each]
    assert unpriced_note(Catalog(Settings(models={"chat": chosen}), {})) is None


def test_prices_come_from_the_config_then_the_library():
    chat = ["mistral/mistral-small-latest", "mistral/mistral-medium-latest", "mistral/unheard-of", "ollama/any"]
    providers = {"mistral": {"prices": {"mistral-small-latest": {"input": 0.1, "output": 7}}}}
    catalog = Catalog(Settings(providers=providers, models={"chat": chat}), {})
    own, listed, unknown, local = catalog.chain("chat")
    assert cost(own, Use(11, 2)) == 16
    assert (has_known_price(listed), has_known_price(unknown), is_free(local)) == (True, False, True)
    assert cost(listed, Use(0, 1000)) > cost(listed, Use(1000)) > 0
    ears, most = catalog.transcriber, metering.of_recording(bytes(240_000))
    heard = Transcription.model_validate({"text": "", "usage": {"prompt_audio_seconds": 60}})
    assert has_known_price(ears)
    assert cost(ears, most) > cost(ears, metering.used(heard, most)) > 0


def test_an_inner_charge_keeps_what_it_does_not_name():
    with charged_to(task="t", background=True), charged_to(person=ANA):
        assert current_payer() == Payer(ANA, "t", background=True)
    assert current_payer() == Payer()


@pytest.mark.long
def test_at_the_cap_each_chat_is_told_once_a_day_and_everything_is_kept(priced):
    priced.configure(budget={"daily_usd": 0})
    for text in ("one", "two"):
        priced.dm(ANA, text)
        priced.say(BO, ROOM, f"@sol_bot {text}")
    priced.say(BO, ROOM, "shall we order soup?")
    assert ["used up" in text for text in priced.replies()] == [True, True]
    assert (priced.provider.requests, priced.dead_letters, priced.stack.backlog("memory-dead")) == ([], 0, 0)
    assert [line.text for line in priced.transcript(ANA)] == ["one", "two"]
    priced.advance(DAY)
    priced.dm(ANA, "three")
    assert len(priced.replies(ANA)) == 2


@pytest.mark.long
def test_background_work_stops_first_and_catches_up_on_a_new_day(priced):
    priced.configure(memory={"daily_reset": False})
    books = Books(priced)
    assert books.spend(4_000_000) is None
    priced.learn("Ana likes soup")
    priced.dm(ANA, "i like soup")
    priced.say(BO, ROOM, "lunch at noon")
    assert len(priced.prompts()) == 1

    def done_after(seconds):
        priced.advance(seconds)
        priced.stack.invoke("reset", {"timer": "resets"})
        priced.settle()
        return "Ana likes soup" in priced.stored("archive"), "lunch at noon" in str(priced.provider.asked("vectors"))

    assert (done_after(HOUR), priced.provider.asked("judge")) == ((False, False), [])
    assert done_after(DAY) == (True, True)
    assert "chores#" not in priced.stored("work")


def test_a_summary_that_does_not_fit_is_put_off_and_is_no_failure(priced):
    priced.dm(ANA, "hello")
    priced.configure(budget={"daily_usd": 0})
    assert "no room for a summary" in priced.command(ANA, "/new")
    assert "compaction#" not in priced.stored("work")


@pytest.mark.long
def test_no_call_is_made_without_the_ledger(priced):
    priced.break_aws("turn", "UpdateItem", times=99, when=lambda params: "spend#" in str(params["Key"]))
    priced.settles_within = 1000
    priced.dm(ANA, "hello")
    assert (priced.prompts(), "something broke" in priced.replies(ANA)[-1]) == ([], True)


def test_usage_shows_others_spend_only_to_an_admin_in_private(priced):
    priced.dm(BO, "hello")
    own = priced.command(BO, "/usage")
    assert all(part in own for part in ("of $5.00", "yours: $0.00", "chat: $", "memory: $", "embed: $"))
    assert "by person" not in own + priced.command(ANA, "/usage", ROOM)
    assert f"{BO} Bo: $" in priced.command(ANA, "/usage")
