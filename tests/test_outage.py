"""With every tool's service down, Sol still answers and can say what it could not reach."""

import socket
from contextlib import suppress

import pytest

from tests.support.provider import Calls
from tests.support.team import ANA, Killed, stores_a_line

pytestmark = pytest.mark.slow

NAMED = [
    ("gitea_repositories", {}, "Vault"),  # The token comes first.
    ("web_search", {"query": "news"}, "SearXNG"),
    ("kratos_identities", {}, "Kratos"),
    ("mcp_wiki_read", {}, "the MCP server wiki"),
]


def test_with_every_service_down_sol_answers_and_each_result_names_what_was_not_reached(make_team):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        down = f"http://127.0.0.1:{listener.getsockname()[1]}"
        tools = {
            "gitea": {"url": down, "admin": "root", "accounts": {ANA: "ana"}},
            "vault": {"url": down, "role": "sol"},
            "searxng": {"url": down},
            "kratos": {"admin_url": down, "public_url": down},
            "mcp": {"wiki": {"url": down, "allow": ["read"], "read_only": ["read"]}},
        }
        # While the port is held, none of the team's own servers can be given it.
        team = make_team(tools=tools, secrets={"gitea": "password", "vault": "secret-id"})

    calls = Calls(*((name, arguments) for name, arguments, _ in NAMED))
    team.provider.script("big", calls, "nothing could be reached")
    team.dm(ANA, "check everything")
    for (_, _, service), result in zip(NAMED, team.results(), strict=True):
        assert result.startswith(f"error: {service} could not be reached")
    assert team.replies() == ["nothing could be reached"]

    team.call(ANA, "gitea_create_issue", {"repository": "team/api", "title": "it is down"})
    team.press(ANA)
    assert (team.results(), team.replies()[-1], team.dead_letters) == (["error: Vault could not be reached"], "ok", 0)


@pytest.mark.parametrize(("deaths", "answered"), [(4, True), (99, False)])
def test_two_dead_attempts_are_forgiven_and_a_message_that_always_kills_is_given_up(team, deaths, answered):
    left, began = [deaths], team.clock.now

    def die(function, operation, params):
        if function == "turn" and stores_a_line(params) and left[0]:
            left[0] -= 1
            raise Killed

    team.faults.append(die)
    team.telegram.dm(ANA, "sol_bot", "hello")
    while not team.replies():
        with suppress(Killed):
            team.settle(within=600)
    assert (team.replies() == ["ok"]) == answered
    assert team.clock.now - began < 4 * 60


def test_throttling_is_waited_out(team):
    team.break_aws("turn", "TransactWriteItems", times=6, code="ThrottlingException", when=stores_a_line)
    team.telegram.dm(ANA, "sol_bot", "hello")
    team.settle(within=300)
    assert team.replies() == ["ok"]
