import re
import sys
from itertools import product
from pathlib import Path
from types import ModuleType

import pytest
from markdown_it import MarkdownIt

from docs import generate
from sol.app.core import FEATURES
from sol.aws import keys, kinds
from sol.commands.menu import HANDLERS
from sol.config.file import read_config
from sol.config.settings import Settings
from sol.models.catalog import Catalog
from sol.tools import kit, registry
from sol_cli import bill
from sol_cli.evaluation.case import read_cases
from sol_infra.prices import usd
from tests.support.operator import run_here

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", ROOT / "SECURITY.md"]
PAGES += sorted(ROOT.glob("docs/**/*.md"))
INTERNALS = ROOT / "docs/internals"


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def inline(page):
    return [child for token in tokens(page) for child in token.children or ()]


def examples(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    parsed = tokens(page)
    titles = [parsed[index + 1].children for index, token in enumerate(parsed) if token.type == "heading_open"]
    texts = ["".join(part.content for part in title) for title in titles]
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def relative_links(page):
    """Each link's file and anchor."""
    for token in inline(page):
        address = token.attrGet("href") or token.attrGet("src")
        if address and not re.match(r"\w+:", address):
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def load(source):
    module = ModuleType("example")
    exec(source, vars(module))
    return module


def run_test_in(source, team):
    [test] = [value for name, value in vars(load(source)).items() if name.startswith("test_")]
    test(team)


def test_the_configuration_page_matches_the_schema():
    assert generate.PAGE.read_text(encoding="utf-8") == generate.page(), "run `make docs`"


def test_every_config_example_is_valid(tmp_path):
    (tmp_path / "echo.md").write_text("You are Echo.")
    (tmp_path / "skills").mkdir()
    (tmp_path / "heartbeat.md").write_text("- Is the disk full?")
    for example in (text for page in PAGES for text in examples(page, "toml")):
        (tmp_path / "sol.toml").write_text(example, encoding="utf-8")
        if example.startswith("[[case]]"):
            assert read_cases([tmp_path / "sol.toml"])
        else:
            assert read_config(tmp_path / "sol.toml").settings.model_fields_set


@pytest.mark.long
def test_every_relative_link_and_anchor_resolves():
    links = [(page.name, target, anchor) for page in PAGES for target, anchor in relative_links(page)]
    broken = [
        (source, target.name, anchor)
        for source, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in relative_links(PAGES[0])} == set()


def test_every_page_that_the_code_names_exists():
    folders = ("layers", "functions", "infra", "cli", "benchmarks")
    sources = [path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py")]
    named = {name for source in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", source)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_source_file_that_a_page_names_exists():
    spans = {token.content for page in PAGES for token in inline(page) if token.type == "code_inline"}
    named = [span for span in spans if re.fullmatch(r"\w+/[\w/]+\.py", span)]
    assert named
    assert [name for name in named if not ((ROOT / name).exists() or (ROOT / "layers/sol" / name).exists())] == []


def test_the_formats_page_has_every_stored_kind():
    documented = re.findall(r"`([\w-]+)[#`]", (ROOT / "docs/reference/formats.md").read_text("utf-8"))
    assert {kind.prefix for kind in kinds.ALL} - set(documented) == set()


@pytest.fixture
def kit_folder(tmp_path, monkeypatch):
    """A folder that is scanned for tools, as `kit/` is."""
    monkeypatch.setattr(kit, "__path__", [*kit.__path__, str(tmp_path)])
    registry.load_kit.cache_clear()
    yield tmp_path
    sys.modules.pop(f"{kit.__name__}.example", None)
    registry.load_kit.cache_clear()


@pytest.mark.long
def test_the_example_tool_passes_its_example_test(kit_folder, make_team):
    tool, test = examples(INTERNALS / "adding-a-tool.md", "python")
    (kit_folder / "example.py").write_text(tool, encoding="utf-8")
    run_test_in(test, make_team())


def test_the_example_command_passes_its_example_test(team, monkeypatch):
    command, test = examples(INTERNALS / "adding-a-command.md", "python")
    monkeypatch.setitem(HANDLERS, "whoami", load(command).whoami)
    run_test_in(test, team)


@pytest.mark.long
def test_the_testing_page_has_an_example_that_passes(team):
    [test] = examples(INTERNALS / "testing.md", "python")
    run_test_in(test, team)


@pytest.mark.long
def test_the_example_feature_passes_its_example_test(make_team, monkeypatch):
    kind, key, feature, test = examples(INTERNALS / "adding-a-feature.md", "python")
    for module, source, name in ((kinds, kind, "IDEA"), (keys, key, "idea")):
        exec(source, names := dict(vars(module)))
        monkeypatch.setattr(module, name, names[name], raising=False)
    monkeypatch.setattr(kinds, "ALL", (*kinds.ALL, kinds.IDEA))
    monkeypatch.setitem(kinds._BY_PREFIX, "idea", kinds.IDEA)
    monkeypatch.setitem(vars(FEATURES), "listed", [*FEATURES.listed, load(feature).FEATURE])
    run_test_in(test, make_team())


def test_the_version_is_the_changelogs_latest(shell):
    latest = re.search(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))[1]
    assert run_here(shell, "--version").stdout == f"sol {latest}\n"


def test_the_docs_give_the_cost_that_sol_cost_gives():
    page, settings = (ROOT / "docs/reference/cost.md").read_text(), Settings(aws={"alarm_email": "ops@example.com"})
    for engine, messages in (("embedded", 0), *product(("embedded", "opensearch"), (300, 3000))):
        used = bill.month(bill.on_engine(settings, engine), messages)
        assert f"| {bill.dollars(usd(used))} | {bill.dollars(usd(used, allowances=False))} |" in page
    for preset, messages in product(("bedrock", "mistral", "openai"), (3000, 300)):
        models = sum(bill.models_usd(Catalog(settings, {preset: "key"}), messages).values())
        whole = bill.dollars(models + usd(bill.month(bill.on_engine(settings, "embedded"), messages)))
        assert f"| {bill.dollars(models)} | {whole} |" in page
    assert f"OpenAI's models, {whole} in all" in (ROOT / "README.md").read_text()
    assert f"{bill.dollars(bill.monthly_usd('embedded'))} a month" in (ROOT / "README.md").read_text()
