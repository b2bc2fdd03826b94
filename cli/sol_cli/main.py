"""The `sol` command. Each command imports its code late, so that `--help` and mistakes answer at once."""

from pathlib import Path
from typing import Annotated

import typer

from sol import __version__
from sol.domain.errors import OperatorError
from sol_cli.console import notes, prepare_process

app = typer.Typer(
    help="An AI teammate for team chats. SOL_CONFIG names the config file, SOL_DATA the local data folder.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to every confirmation.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sol {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def dev(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port on 127.0.0.1; 0 takes a free one.")] = 8080,
    take_over: Annotated[bool, typer.Option("--take-over", help="Take the bot from a deployed stack.")] = False,
) -> None:
    """Run Sol on this machine, with a browser playground if there is no bot token."""
    from sol_cli.commands.dev import run

    run(port, take_over=take_over)


@app.command()
def chat(message: Annotated[str | None, typer.Argument(help="Print the answer to this and exit.")] = None) -> None:
    """Chat with Sol in the terminal, as an admin. The conversation carries on between runs."""
    from sol_cli.commands.chat import run

    run(message)


@app.command()
def invoke(function: str, event: Path) -> None:
    """Run one Lambda handler on one event file, and print its result."""
    from sol_cli.commands.invoke import run

    run(function, event)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="An export's folder, ZIP or result.json; with --chat, documents.")],
    chat: Annotated[int | None, typer.Option(help="Keep the folder's files as documents of this chat.")] = None,
    owner: Annotated[int | None, typer.Option(min=1, max=2**53, help="User id of a Telegram chat's owner.")] = None,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Also build records and digests. Shows the cost first.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree to the cost of --learn.")] = False,
) -> None:
    """Add a Slack or Telegram export, or a folder of documents, to the archive, and make it searchable."""
    from sol_cli.commands import import_, import_documents

    if chat is None:
        import_.run(file, owner, stack, learn=learn, yes=yes)
    elif owner or learn:
        raise typer.BadParameter("--owner and --learn are for exports, and --chat is for documents")
    else:
        import_documents.run(file, chat, stack)


@app.command()
def search(
    query: Annotated[str, typer.Argument(help="Any text; - reads a query per line.")],
    chat: Annotated[int | None, typer.Option(help="Only this chat, by its id.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="Results for each query.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array for each query.")] = False,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """Search every chat in the archive, with the ranking that Sol itself uses."""
    from sol_cli.commands.search import run

    run(query, chat, limit, as_json=as_json, stack=stack)


@app.command()
def reindex(
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """Read the documents anew and rebuild the search index, after an upgrade or a change of embedding model."""
    from sol_cli.commands.reindex import run

    run(stack, documents=True)


@app.command()
def audit(
    person: Annotated[int | None, typer.Option(help="Only calls made for this user id.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="Show this many of the latest calls.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """List tool calls: who asked, in which chat, and the outcome."""
    from sol_cli.commands.audit import run

    run(person, limit, stack, as_json=as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="Where to write record.md and record.csv. Earlier ones are replaced.")],
    chat: Annotated[int | None, typer.Option(help="Only this chat. Default: all groups, and no private chat.")] = None,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """Write the team's record as Markdown and CSV."""
    from sol_cli.commands.export import run

    run(folder, chat, stack)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Where to write it. An earlier backup there is replaced.")],
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """Save the archive, memory and schedules to one file. It holds no secrets, and not the config."""
    from sol_cli.commands.backup import run

    run(file, stack)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `sol backup`.")],
    merge: Annotated[bool, typer.Option("--merge", help="Keep the data that is there, and add to it.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite the existing data. Asks in a terminal.")
    ] = False,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
    yes: Yes = False,
) -> None:
    """Verify a backup, restore its data, and rebuild the search index."""
    from sol_cli.commands.restore import run

    run(file, stack, merge=merge, replace=replace, yes=yes)


TakeOver = Annotated[
    bool, typer.Option("--take-over", help="Use the bots in .env, even if one is in use or the stack has another.")
]


@app.command()
def init(
    bot_token: Annotated[str | None, typer.Option(help="From @BotFather. Default: SOL_BOT_TOKEN_SOL.")] = None,
    provider: Annotated[str | None, typer.Option(help="A preset such as scaleway, or a name for your own.")] = None,
    api_key: Annotated[
        str | None, typer.Option(help="The provider's API key. Default: SOL_API_KEY_<PROVIDER>.")
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="The provider's address. Default: the preset's.")] = None,
    model: Annotated[str | None, typer.Option(help="The chat model. Default: the preset's.")] = None,
    admin: Annotated[
        list[int] | None, typer.Option(min=1, max=2**53, help="A Telegram user id; repeat for more. Default: find it.")
    ] = None,
    engine: Annotated[str | None, typer.Option(help="The search engine on AWS: embedded or opensearch.")] = None,
    stack: Annotated[str, typer.Option(help="The stack's name.")] = "sol",
    timezone: Annotated[
        str | None, typer.Option(help="The team's time zone, such as Europe/Lisbon. Default: UTC.")
    ] = None,
    telegram_url: Annotated[str | None, typer.Option(help="The Bot API server, if not Telegram's.")] = None,
    alarm_email: Annotated[str | None, typer.Option(help="Where alarms are mailed. Default: no alarms.")] = None,
    aws_profile: Annotated[
        str | None, typer.Option(help="With Bedrock and no key: the AWS profile that may call it from this machine.")
    ] = None,
    matrix_user: Annotated[
        str | None, typer.Option(help="Sol's Matrix account, such as @sol:example.org. With it, Telegram is optional.")
    ] = None,
    matrix_homeserver: Annotated[str | None, typer.Option(help="The address of that account's homeserver.")] = None,
    matrix_password: Annotated[str | None, typer.Option(help="Default: SOL_MATRIX_PASSWORD_SOL.")] = None,
    matrix_admin: Annotated[list[str] | None, typer.Option(help="Your own Matrix id; repeat for more.")] = None,
    slack: Annotated[bool, typer.Option("--slack", help="Set up a Slack app. With it, Telegram is optional.")] = False,
    slack_bot_token: Annotated[str | None, typer.Option(help="Default: SOL_SLACK_BOT_TOKEN_SOL.")] = None,
    slack_signing_secret: Annotated[str | None, typer.Option(help="Default: SOL_SLACK_SIGNING_SECRET_SOL.")] = None,
    slack_app_token: Annotated[
        str | None, typer.Option(help="For Socket Mode under `sol dev`. Default: SOL_SLACK_APP_TOKEN_SOL.")
    ] = None,
    slack_admin: Annotated[list[str] | None, typer.Option(help="Your own member id; repeat for more.")] = None,
    slack_url: Annotated[str | None, typer.Option(help="The Web API, if not Slack's own.")] = None,
    yes: Yes = False,
) -> None:
    """Check a chat account and a model key, and write the config. Prompts for anything not given as a flag."""
    from sol_cli.commands.init import Flags, run
    from sol_cli.operating.slack_app import SlackFlags

    run(
        Flags(
            bot_token=bot_token,
            api_key=api_key,
            provider=provider,
            base_url=base_url,
            model=model,
            admins=admin or (),
            engine=engine,
            stack=stack,
            timezone=timezone,
            telegram_url=telegram_url,
            alarm_email=alarm_email,
            aws_profile=aws_profile,
            matrix_user=matrix_user,
            matrix_homeserver=matrix_homeserver,
            matrix_password=matrix_password,
            matrix_admins=matrix_admin or (),
            slack=SlackFlags(
                slack, slack_bot_token, slack_signing_secret, slack_app_token, slack_admin or (), slack_url
            ),
            yes=yes,
        )
    )


@app.command()
def deploy(
    output: Annotated[Path | None, typer.Option(help="Keep the template and the built code in this folder.")] = None,
    take_over: TakeOver = False,
    yes: Yes = False,
) -> None:
    """Create or update the stack that the config names, and connect its bots. Safe to run again."""
    from sol_cli.commands.deploy import run

    run(output, take_over=take_over, yes=yes)


@app.command()
def sync(
    stack: Annotated[str | None, typer.Option(help="Refuse unless the config is for this stack.")] = None,
    take_over: TakeOver = False,
    yes: Yes = False,
) -> None:
    """Apply changed personas, settings and secrets to the stack, without a deploy."""
    from sol_cli.commands.sync import run

    run(stack, take_over=take_over, yes=yes)


@app.command()
def doctor(
    stack: Annotated[str | None, typer.Option(help="Check this deployed stack instead of this machine.")] = None,
) -> None:
    """Check the bots, models, search, tools, functions and dead letters, and give a fix for each fault."""
    from sol_cli.commands.doctor import run

    run(stack)


@app.command("eval")
def eval_(
    model: Annotated[
        list[str] | None, typer.Option(help="PROVIDER/NAME for every role; repeat to compare. Default: the config's.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="A role, or a part of a case's name; repeat for more.")] = None,
    cases: Annotated[list[Path] | None, typer.Option(help="A TOML file of your own cases, in place of Sol's.")] = None,
    at_least: Annotated[
        float, typer.Option(min=0, max=100, help="Exit with 1 if a role passes a smaller percentage.")
    ] = 80,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
    yes: Yes = False,
) -> None:
    """Try models on made-up cases of Sol's jobs, and show how they do and what they cost. It touches no real data."""
    from sol_cli.commands.eval import run

    run(model or (), only or (), cases or (), at_least, as_json=as_json, yes=yes)


@app.command()
def destroy(
    stack: Annotated[str | None, typer.Option(help="The stack. Default: the config's.")] = None,
    yes: Yes = False,
) -> None:
    """Delete the stack, after saying what is kept and what that costs."""
    from sol_cli.commands.destroy import run

    run(stack, yes=yes)


@app.command()
def redrive(
    ids: Annotated[list[str] | None, typer.Argument(help="With --discard: ids from --list. Default: all.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="Only list what is waiting. No text is shown.")] = False,
    discarding: Annotated[bool, typer.Option("--discard", help="Delete the work instead of replaying it.")] = False,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
    yes: Yes = False,
) -> None:
    """Replay the messages and memory jobs that were given up, or list or discard them."""
    from sol_cli.commands.redrive import run

    run(stack, ids or (), listing=listing, discarding=discarding, yes=yes)


@app.command()
def cost(
    messages: Annotated[
        int | None, typer.Option(min=0, max=10**9, help="Messages a day to estimate for. Default: last week's.")
    ] = None,
    stack: Annotated[str | None, typer.Option(help="Use this deployed stack instead of the local data.")] = None,
) -> None:
    """Show what the models cost in the last week, and estimate a month's bill for AWS and the models."""
    from sol_cli.commands.cost import run

    run(stack, messages)


def main() -> None:
    prepare_process()
    try:
        app()
    except OperatorError as error:
        notes.print(str(error), style="red")
        raise SystemExit(1) from None
