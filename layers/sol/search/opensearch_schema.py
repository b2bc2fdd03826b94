"""Documents and probes in OpenSearch's terms. Pure functions."""

import struct
from base64 import b64decode, b64encode
from typing import Any

from sol.aws.keys import room_of
from sol.aws.table import Key
from sol.domain.audience import Audience
from sol.search.engine import FORMAT, Embedding, Hit, IndexEntry, Probe, Vector, Words, kind_of

Json = dict[str, Any]

INDEX = f"sol-{FORMAT}"
EMBEDDING_FIELDS = ["space", "digest", "packed"]

_KEYWORD = {"type": "keyword"}
_UNSEARCHED = {"type": "keyword", "index": False, "doc_values": False}
_TERMS = {"type": "text", "analyzer": "whitespace", "index_options": "freqs"}

DEFINITION = {
    "settings": {"index": {"knn": True}},
    "mappings": {
        "dynamic": "strict",
        "properties": {
            **dict.fromkeys(("pk", "sk", "kind", "room", "person"), _KEYWORD),
            **dict.fromkeys(("name", "space", "digest"), _UNSEARCHED),
            **dict.fromkeys(("own", "context"), _TERMS),
            "at": {"type": "long"},
            # Serverless does not give a knn_vector back, and embedding the text again would cost money.
            "packed": {"type": "binary"},
        },
    },
}


def vector_field(vector: Vector) -> str:
    """A field's size is fixed for good, so each space has a field of its own."""
    return f"vector_{vector.space}"


def vector_mapping(vector: Vector) -> Json:
    # On unit vectors L2 ranks as the cosine does, and its score means the same in every version of OpenSearch.
    return {"type": "knn_vector", "dimension": len(vector.values), "space_type": "l2", "compression_level": "1x"}


def id_of(key: Key) -> str:
    return f"{key.pk}|{key.sk}"


def source_of(document: IndexEntry) -> Json:
    key = document.key
    source = {
        "pk": key.pk,
        "sk": key.sk,
        "kind": kind_of(key),
        "room": room_of(key),
        "at": document.at,
        "person": document.person,
        "name": document.name,
        "own": " ".join(document.own),
        "context": " ".join(document.context),
    }
    if document.embedding is None:
        return source
    vector = document.embedding.vector
    return source | {
        vector_field(vector): list(vector.values),
        "space": vector.space,
        "digest": document.embedding.digest,
        "packed": b64encode(struct.pack(f"<{len(vector.values)}f", *vector.values)).decode(),
    }


def embedding_of(source: Json) -> Embedding:
    packed = b64decode(source["packed"])
    return Embedding(Vector(source["space"], struct.unpack(f"<{len(packed) // 4}f", packed)), source["digest"])


def search_for(audience: Audience, probe: Probe) -> Json:
    filters: list[Json] = [{"terms": {"room": sorted(audience.rooms)}}, {"term": {"kind": probe.kind}}]
    if probe.person is not None:
        filters.append({"term": {"person": probe.person}})
    if probe.since is not None:
        filters.append({"range": {"at": {"gte": probe.since}}})
    if probe.until is not None:
        filters.append({"range": {"at": {"lt": probe.until}}})
    query: Json
    if isinstance(probe.match, Words):
        query = {"bool": {"filter": filters, "must": {"match": {probe.match.field: " ".join(probe.match.terms)}}}}
    else:
        # A filter outside the clause would run after the nearest are chosen, and other rooms would crowd these out.
        nearest = {"vector": probe.match.values, "k": probe.limit, "filter": {"bool": {"filter": filters}}}
        query = {"knn": {vector_field(probe.match): nearest | {"ignore_unmapped": True}}}
    return {
        "query": query,
        "size": probe.limit,
        "_source": ["pk", "sk", "at", "person", "name", "space"],
        "track_total_hits": False,
    }


def hit_of(probe: Probe, found: Json) -> Hit:
    source, score = found["_source"], found["_score"]
    if isinstance(probe.match, Vector):
        squared_distance = 1 / score - 1
        score = 1 - squared_distance / 2
    return Hit(key_of(found), score, source["at"], source.get("person"), source["name"], source.get("space"))


def key_of(found: Json) -> Key:
    return Key(found["_source"]["pk"], found["_source"]["sk"])
