"""Applies the writes that `Table` makes, when they are plainly valid and their condition holds. Pure.

moto takes several times as long for them. Anything else raises NotPlain and is left to moto, so every refusal is its.
"""

import operator
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

Json = dict[str, Any]

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TOKEN = re.compile(r"[#:]?\w+|[<>=]+|\S")
_PLACEHOLDER = re.compile(r"[#:]\w+")
_VERB = re.compile(r"(?:^| )(SET|ADD|REMOVE) ")
_ACTIONS = {
    "SET": re.compile(r"(#\w+) = (?:(:\w+)|if_not_exists\(\1, (:\w+)\))"),
    "ADD": re.compile(r"(#\w+) (:\w+)"),
    "REMOVE": re.compile(r"(#\w+)"),
}
_NUMBER = re.compile(r"-?\d{1,19}(\.\d{1,18})?")
_DEEPEST = 8
_COMMON = {"TableName", "ConditionExpression", "ExpressionAttributeNames", "ExpressionAttributeValues"}
_COMMON |= {"ReturnValuesOnConditionCheckFailure"}
_PARAMETERS = {
    "Put": _COMMON | {"Item"},
    "Update": _COMMON | {"Key", "UpdateExpression", "ReturnValues"},
    "Delete": _COMMON | {"Key"},
    "ConditionCheck": _COMMON | {"Key"},
}


class NotPlain(Exception):
    """The request is unusual, invalid, or fails its condition."""


def require(condition: object) -> None:
    if not condition:
        raise NotPlain


def written(action: str, request: Json, stored: Json | None) -> Json | None:
    """What is stored after a Put, Update, Delete or ConditionCheck."""
    names, values = request.get("ExpressionAttributeNames", {}), request.get("ExpressionAttributeValues", {})
    condition, update = request.get("ConditionExpression", ""), request.get("UpdateExpression", "")
    require(request.keys() <= _PARAMETERS[action] and all(request.values()))
    require({*_PLACEHOLDER.findall(f"{condition} {update}")} == {*names, *values})
    require(request.get("ReturnValues", "ALL_NEW") == "ALL_NEW" and (action == "Put" or len(request["Key"]) == 2))
    require(all(map(_is_plain, (*values.values(), *request.get("Item", {}).values()))))
    if condition or action == "ConditionCheck":
        tokens = iter(_TOKEN.findall(condition))
        require(_holds(tokens, names, values, stored or {}) and next(tokens, None) is None)
    if action == "Update":
        return _updated(stored or request["Key"], update, names, values)
    return request["Item"] if action == "Put" else None if action == "Delete" else stored


def _holds(tokens: Iterator[str], names: Json, values: Json, item: Json) -> bool:
    """Read one condition as boto3 writes it, with brackets around each pair."""
    first = next(tokens, "")
    if first == "(":
        left, joint = _holds(tokens, names, values, item), next(tokens, "")
        right = _holds(tokens, names, values, item)
        require(joint in ("AND", "OR") and next(tokens, "") == ")")
        return (left and right) if joint == "AND" else (left or right)
    second, third = next(tokens, ""), next(tokens, "")
    if first in ("attribute_exists", "attribute_not_exists"):
        require(second == "(" and third in names and next(tokens, "") == ")")
        return (names[third] in item) == (first == "attribute_exists")
    require(first in names and second in _COMPARISONS and third in values)
    [(kind, wanted)], actual = values[third].items(), item.get(names[first])
    require(kind in ("S", "N") and (actual is None or kind in actual))
    if actual is None:
        return second == "<>"
    read = Decimal if kind == "N" else str
    return _COMPARISONS[second](read(actual[kind]), read(wanted))


def _updated(old: Json, expression: str, names: Json, values: Json) -> Json:
    start, *parts = _VERB.split(expression)
    require(parts and not start and len({*parts[::2]}) == len(parts[::2]))
    new, touched = dict(old), {"pk", "sk"}
    for verb, actions in zip(parts[::2], parts[1::2], strict=True):
        for action in re.split(", (?=#)", actions):
            if not (found := _ACTIONS[verb].fullmatch(action)) or (name := names[found[1]]) in touched:
                raise NotPlain
            touched.add(name)
            if verb == "REMOVE":
                new.pop(name, None)
            elif verb == "SET":
                new[name] = values[found[2]] if found[2] else old.get(name, values[found[3]])
            else:
                terms = old.get(name, {"N": "0"}).get("N", ""), values[found[2]].get("N", "")
                require(all(each.removeprefix("-").isdecimal() and len(each) < 20 for each in terms))
                new[name] = {"N": str(sum(map(int, terms)))}
    return new


def _is_plain(value: Json, depth: int = 0) -> bool:
    match value:
        case _ if len(value) != 1 or depth > _DEEPEST:
            return False
        case {"S": str()} | {"BOOL": bool()} | {"NULL": True}:
            return True
        case {"N": str(number)}:
            return bool(_NUMBER.fullmatch(number))
        case {"L": list(parts)}:
            return all(_is_plain(each, depth + 1) for each in parts)
        case {"M": dict(parts)}:
            return all(name and _is_plain(each, depth + 1) for name, each in parts.items())
    return False
