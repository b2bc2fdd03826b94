"""`sol dev`."""

import os
import sys
import threading
import time
from contextlib import ExitStack, suppress

from sol.app.core import FEATURES
from sol.channels.telegram.operating import bots_of, host_of
from sol.config.file import config_path
from sol.config.published import publish_api_url
from sol.deploy.setup import apply_features, config_faults, target_for
from sol.domain.clock import HOUR, Deadline
from sol.domain.errors import OperatorError
from sol.wiring.lifecycle import LocalRun, Report, Target
from sol_cli.console import notes, show_logs
from sol_cli.local.allocator import keep_heap_small
from sol_cli.local.gateway import gateway
from sol_cli.local.http import serve
from sol_cli.local.pollers import Pollers
from sol_cli.local.reloading import edits, needs_restart, with_same_standins
from sol_cli.local.stack import LocalStack
from sol_cli.local.standins import DEV_BOTS, OPERATOR, with_models, with_simulator
from sol_cli.local.stopping import Stopper
from sol_cli.operating.changes import changed_keys
from sol_cli.playground import MovableClock, Playground, site, with_cast
from sol_cli.workspace import Workspace


def run(port: int, *, take_over: bool) -> None:
    with suppress(KeyboardInterrupt):
        keep_heap_small()
        stopper = Stopper()
        show_logs("INFO")
        port = _serve(port, stopper, take_over=take_over)
        if stopper.asked:
            return
        # Restart as a new process, so that no old thread goes on with a turn. The last `--port` wins.
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:], "--port", str(port)])


def _serve(port: int, stopper: Stopper, *, take_over: bool) -> int:
    """Serve until a restart is needed, and return the port in use."""
    workspace = loaded = Workspace.load()
    stop = threading.Event()
    with workspace.claimed_by("dev"), ExitStack() as closing, stopper.insisting():
        simulator = clock = playground = None
        if not workspace.secrets.bot_tokens:
            clock = MovableClock(workspace.folder)
            workspace, simulator = with_simulator(with_cast(workspace), DEV_BOTS, closing, clock)
            if loaded.config.settings.personas_with_bots(()):
                notes.print("No bot token, so Telegram is simulated. Set SOL_BOT_TOKEN_SOL to serve a real bot.")
        elif not take_over:
            _refuse_deployed_bots(workspace)
        stack = closing.enter_context(LocalStack(workspace.folder, clock or time.time, direct=True))
        stack.configure(workspace.config, workspace.secrets)
        if simulator and clock:
            playground = Playground(simulator, stack, workspace, clock)
            closing.callback(playground.close)
        server = closing.enter_context(serve(site(playground, gateway(stack)) if playground else gateway(stack), port))
        closing.callback(stop.set)
        publish_api_url(stack.operator.table("work"), server.url)
        run = LocalRun(server.url, stack.invoke, notes.print, stop, take_over)
        accounts = [each for channel in FEATURES.channels for each in channel.serve(_target(stack, workspace), run)]
        notes.print(f"Ready on {server.url}, with data in {workspace.folder}. Ctrl-C stops it.")
        if playground:
            notes.print(f"Open {server.url} in a browser for the playground.")

        # A first download takes a while. Messages that come meanwhile wait in the queue.
        workspace, _ = with_models(workspace, closing)
        stack.configure(workspace.config, workspace.secrets)
        for problem in apply_features(_target(stack, workspace), run.url, Report()).problems:
            notes.print(problem)
        stack.recover(accounts, _ours)
        pollers = closing.enter_context(Pollers(stack, workspace.config.settings.aws.max_concurrency, _ours))
        pollers.start_timers(workspace.config.settings)
        if playground:
            playground.models_loaded()
        _follow_edits(loaded, workspace, stack, run, playground)
        return server.port


def _follow_edits(
    loaded: Workspace, running: Workspace, stack: LocalStack, run: LocalRun, playground: Playground | None
) -> None:
    sweep = Deadline.after(HOUR)
    for edit in edits(loaded, run.stop):
        if playground and playground.time.yield_to_real_data():
            notes.print("Starting again on the real clock, since the data folder now holds real chats.")
            return
        if not sweep.remaining:
            stack.cloud.expire(stack.operator.clock())
            sweep = Deadline.after(HOUR)
        if edit is None:
            continue
        try:
            new = _accepted(edit, loaded, stack, take_over=run.take_over)
        except OperatorError as error:
            notes.print(f"The change is refused, and the old config stays: {error}", style="red")
            continue
        if needs_restart(loaded, new):
            notes.print("Starting again for the changed config.")
            return
        changed = changed_keys(loaded.config, new.config)
        if new.secrets != loaded.secrets:
            changed.append("secrets")
        loaded, running = new, with_same_standins(new, loaded, running)
        stack.configure(running.config, running.secrets)
        stack.retire_instances()
        if playground:
            playground.time.settings = running.config.settings
        apply_features(target := _target(stack, running), run.url, Report())
        for channel in FEATURES.channels:
            channel.reloaded(target, run)
        notes.print(f"Reloaded: {', '.join(changed) or 'no change'}.")


def _accepted(edit: Workspace | str, loaded: Workspace, stack: LocalStack, *, take_over: bool) -> Workspace:
    """Validate an edit. What would make a restart fail is refused now, while the old config is still running."""
    if isinstance(edit, str):
        raise OperatorError(edit)
    if problems := config_faults(_target(stack, edit if edit.secrets.bot_tokens else with_cast(edit))):
        raise OperatorError(f"{config_path()}: {'; '.join(problems)}")
    if needs_restart(loaded, edit):
        for bot in bots_of(edit.config, edit.secrets):
            bot.me()
        if not take_over:
            _refuse_deployed_bots(edit)
    return edit


def _target(stack: LocalStack, workspace: Workspace) -> Target:
    return target_for(stack.operator, workspace.config, workspace.secrets)


def _ours(room: int) -> bool:
    return room != OPERATOR


def _refuse_deployed_bots(workspace: Workspace) -> None:
    """Refuse a bot whose webhook leads to AWS. Taking it over would silently cut the team off from its deployed Sol."""
    for bot in bots_of(workspace.config, workspace.secrets):
        try:
            host = host_of(bot.webhook().url)
        except OperatorError:
            continue  # Connecting reports it.
        if ".execute-api." in host:
            raise OperatorError(
                f"the bot of persona {bot.persona} is deployed at {host}; use another bot, or pass --take-over"
            )
