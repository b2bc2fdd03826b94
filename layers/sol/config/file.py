"""Reading `sol.toml`, with errors that name the file, the key and the fix."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sol.config.settings import Config, Settings
from sol.domain.errors import OperatorError

DEFAULT_FILE = "sol.toml"
MAX_FILE_BYTES = 100_000


def config_path() -> Path:
    return Path(os.environ.get("SOL_CONFIG") or DEFAULT_FILE).expanduser()


def load_config() -> Config:
    """The file that `SOL_CONFIG` names, else `./sol.toml`, else the defaults."""
    if not os.environ.get("SOL_CONFIG") and not config_path().exists():
        return Config()
    return read_config(config_path())


def parse_settings(text: str, path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise OperatorError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise OperatorError("\n".join(f"{path}: {_explain(fault)}" for fault in error.errors())) from None


def read_config(path: Path) -> Config:
    from sol.config.skill_folders import read_skills  # Its libraries are not on Lambda.

    settings = parse_settings(_read(path, blame=str(path)), path)
    prompts = {
        name: _read_prompt(path.parent / persona.prompt, blame=f"{path}: personas.{name}.prompt")
        for name, persona in settings.personas.items()
        if persona.prompt
    }
    named = settings.autopilot.heartbeat.checklist
    checklist = _read(path.parent / named, blame=f"{path}: autopilot.heartbeat.checklist") if named else ""
    folders = [path.parent / Path(folder).expanduser() for folder in settings.skills.folders]
    found = read_skills(folders, blame=f"{path}: skills.folders")
    return Config(
        settings=settings,
        prompts=prompts,
        checklist=checklist,
        skills=found.skills,
        skill_texts=found.texts,
        skill_warnings=tuple(found.warnings),
    )


def _read_prompt(path: Path, blame: str) -> str:
    if prompt := _read(path, blame).strip():
        return prompt
    raise OperatorError(f"{blame}: {path} is empty; write the persona's prompt in it, or remove this key")


def _read(path: Path, blame: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise OperatorError(f"{blame}: {path.name} is over {MAX_FILE_BYTES:,} bytes; shorten it")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise OperatorError(f"{blame}: cannot read {path} ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{blame}: {path.name} is not UTF-8; save it as UTF-8") from None


def _explain(fault: ErrorDetails) -> str:
    location = [str(part) for part in fault["loc"] if isinstance(part, str) and part != "[key]"]
    key = ".".join(location)
    if fault["type"] == "int_parsing" and location[0] == "access":
        elsewhere = "Matrix ids go under [matrix], and Slack's under [slack]"
        return f"{key}: use the numeric id, which Sol tells to anyone who is not listed; {elsewhere}"
    if fault["type"] != "extra_forbidden":
        return ": ".join(filter(None, (key, fault["msg"].removeprefix("Value error, "))))
    *table, name = location
    if "password" in name.lower():
        return f"{key}: secrets never go in this file; set SOL_MATRIX_PASSWORD_<PERSONA>"
    if table == ["slack"] and any(word in name.lower() for word in ("token", "secret")):
        return f"{key}: secrets never go in this file; set SOL_SLACK_{name.upper()}_<PERSONA>"
    if any(word in name.lower() for word in ("key", "secret")) or name.lower().endswith("token"):
        return f"{key}: secrets never go in this file; set SOL_BOT_TOKEN_<PERSONA> or SOL_API_KEY_<PROVIDER>"
    known = _keys_of(table)
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"{key}: unknown key; did you mean `{close[0]}`?"
    return f"{key}: unknown key; remove it, or use one of: {', '.join(known)}"


def _keys_of(table: list[str]) -> list[str]:
    section: Any = Settings
    parts = iter(table)
    for part in parts:
        annotation = section.model_fields[part].annotation
        if arguments := get_args(annotation):
            # A table of named tables, such as providers: the next part is the operator's own name.
            next(parts, None)
            annotation = arguments[-1]
        section = annotation
    return list(section.model_fields)
