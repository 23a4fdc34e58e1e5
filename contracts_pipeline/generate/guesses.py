"""Guesses about columns: personal data, keys, allowed values, and what is never missing."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

from contracts_pipeline.contract.columns import ColumnPath
from contracts_pipeline.contract.origin import KeyPath
from contracts_pipeline.contract.types import INTEGER_BITS, TEMPORAL, parse_type
from contracts_pipeline.generate import personal
from contracts_pipeline.generate.personal import words_of
from contracts_pipeline.generate.profile import Profile
from contracts_pipeline.generate.sketch import Guess, Keys, Sketch

_ENOUGH_ROWS = 10
_MOST_VALUES = 20
_ROWS_PER_VALUE = 5
_LONGEST_PHRASE = 24  # words and signs
_ID = {"id", "key", "uuid", "guid", "sk", "pk"}
_NEARLY_ID = {"code", "number", "no", "num", "ref", "reference", "sku", "line", "seq", "version"}
_CATEGORY = re.compile(
    r"\b(status|state|type|kind|category|class|channel|currency|country|region|tier|plan|level|priority|severity|stage"
    r"|method|mode|platform|environment|env|segment|outcome|result|action|event|operation|unit|size|colou?r|language"
    r"|locale|os|browser|device|role|source|medium|origin|carrier|department|direction|frequency|flag)( code| name)?$"
)
_STATES = re.compile(
    r"(in)?active|pending|open|closed|new|paid|failed|success|(en|dis)abled|cancell?ed|completed?|low|medium|high"
    r"|unknown|other|yes|no|true|false|approved|rejected|draft|web|mobile",
    re.IGNORECASE,
)
_LABEL = re.compile(r"[^\W\d_]{1,20}(?:[ _./-][^\W\d_]{1,20}){0,3}(?:[ _-]?\d{1,2})?")


def mark_personal(sketch: Sketch, profile: Profile | None) -> set[ColumnPath]:
    """Gives the marked columns and their parts. None of their values may reach the draft."""
    marked: set[ColumnPath] = set()
    for at, path, column in sketch.columns():
        texts = profile.texts(path) if profile and not {"fields", "items"} & column.keys() else []
        if path.parent in marked:
            marked.add(path)
        elif reason := _why_personal(path, column, texts, sketch.heading.name):
            marked.add(path)
            sketch.guesses.append(Guess({(*at, "pii"): True}, reason))
    _clean_comments(sketch, profile, marked)
    return marked


def _why_personal(path: ColumnPath, column: Keys, texts: list[str], table: str) -> str | None:
    *holders, name = [table, *filter(None, path.steps)]
    if personal.is_marked(column.get("description", "")):
        return "its comment calls it sensitive"
    kind = None if column["type"] == "boolean" or path.is_item else personal.kind_by_name(name, holders[-1])
    # A number called customer is a key, and the fields of such a struct speak for themselves.
    if kind and (kind != "a person's name" or not ("fields" in column or column["type"] in INTEGER_BITS)):
        return f"the name suggests {kind}"
    kind = personal.kind_by_values(texts)
    return kind and f"values look like {kind}"


def _clean_comments(sketch: Sketch, profile: Profile | None, marked: set[ColumnPath]) -> None:
    """A comment may give a real value as its example, and not only that of its own column."""
    holders = [(sketch.keys, False), *((column, path in marked) for _, path, column in sketch.columns())]
    comments = [
        (keys, is_marked, _phrases(keys["description"])) for keys, is_marked in holders if keys.get("description")
    ]
    held = profile.held(marked, set().union(*(phrases for *_, phrases in comments))) if profile else set()
    for keys, is_marked, phrases in comments:
        comment = keys["description"]
        for value in sorted(phrases & held, key=len, reverse=True):
            if _is_telling(value) or (is_marked and len(value) > 2):
                comment = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", comment)
        # The example may be of a row that was not read.
        keys["description"] = personal.without_values(comment) if is_marked else comment


def _phrases(comment: str) -> set[str]:
    """Each run of words and signs that could be a value."""
    spans = [token.span() for token in re.finditer(r"\w+|\S", comment)]
    return {comment[start:end] for at, (start, _) in enumerate(spans) for _, end in spans[at : at + _LONGEST_PHRASE]}


def _is_telling(value: str) -> bool:
    """Two columns share a code, a small number or a word such as `unknown` by chance."""
    return len(value) > 2 and not re.fullmatch(r"[A-Z0-9]{3}|\d{4}", value) and not _STATES.fullmatch(value)


def allowed_values(sketch: Sketch, profile: Profile, sensitive: Collection[ColumnPath]) -> Iterator[Guess]:
    for at, path, column in sketch.columns():
        if path in sensitive or parse_type(column["type"]).kind != "string":
            continue
        counts = profile.counts(path, _MOST_VALUES) or {}
        is_steady = len(counts) > 1 and sum(counts.values()) >= max(_ENOUGH_ROWS, _ROWS_PER_VALUE * len(counts))
        if is_steady and _are_labels([*filter(None, path.steps)][-1], counts):
            values = sorted(counts)
            if profile.held(sensitive, list(filter(_is_telling, values))):
                continue  # a copy of personal data under a harmless name
            yield Guess({(*at, "allowed_values"): values}, "every value seen", (f"allowed_values:{path}",))


def _are_labels(name: str, values: Collection[str]) -> bool:
    """Few values may as well be a few people or passwords, so it takes a sign that they are a set of labels."""
    if all(re.fullmatch(r"[A-Z][A-Z0-9]{0,2}|\d[A-Z]", value) for value in values):
        return True
    if not all(_LABEL.fullmatch(value) and not personal.is_name(value) for value in values):
        return False
    if _CATEGORY.search(" ".join(words_of(name))):
        return True
    return 2 * sum(bool(_STATES.fullmatch(value)) for value in values) >= len(values)


def never_missing(sketch: Sketch, profile: Profile) -> Iterator[Guess]:
    """For files, which do not say."""
    for at, path, _ in sketch.columns():
        if path == path.top and profile.present(path) == profile.rows >= _ENOUGH_ROWS:
            yield Guess({(*at, "nullable"): False}, "never missing", (f"not_null:{path}",))


def primary_key(sketch: Sketch, profile: Profile) -> Iterator[Guess]:
    """At most one guess, with the next best keys behind it."""
    usable = {
        path: at
        for at, path, column in sketch.columns()
        if path == path.top and parse_type(column["type"]).kind in (*INTEGER_BITS, *TEMPORAL, "string")
    }
    times = {path for _, path, column in sketch.columns() if column["type"] in TEMPORAL}
    days = {path for _, path, column in sketch.columns() if column["type"] == "date"}
    table = "".join(words_of(sketch.heading.name))

    def rank(path: ColumnPath) -> int:
        *subject, last = words_of(str(path)) or [""]
        if last in _ID:
            return 0 if "".join(subject).removesuffix("y") in table else 1
        is_first = usable[path] == ("schema", 0) and path not in times
        return 2 if is_first or last in _NEARLY_ID else 3

    ranked = sorted(usable, key=rank)
    fewest_rows = (2, _ENOUGH_ROWS, _ENOUGH_ROWS)
    singles = [(path,) for path in ranked if rank(path) < 3 and profile.rows >= fewest_rows[rank(path)]]
    keys: list[tuple[ColumnPath, ...]] = [key for key in singles if profile.is_key(key)]
    if not keys and profile.rows >= 2 * _ENOUGH_ROWS:
        labels = (path for path in usable if _CATEGORY.search(" ".join(words_of(str(path)))))
        wanted = {*(path for path in usable if rank(path) < 3), *days, *labels}
        parts = [path for path in usable if path in wanted and not profile.is_key([path])][:6]
        keys = [pair for pair in combinations(parts, 2) if profile.is_key(pair)]
    if guess := _first_of(keys[:3], usable):
        yield guess


def _first_of(keys: list[tuple[ColumnPath, ...]], places: Mapping[ColumnPath, KeyPath]) -> Guess | None:
    if not keys:
        return None
    key = keys[0]
    return Guess(
        {(*places[path], "primary_key"): True for path in key},
        "unique" if len(key) == 1 else f"{' and '.join(map(str, key))} are unique together",
        (f"unique:{','.join(map(str, key))}", *(f"not_null:{path}" for path in key)),
        _first_of(keys[1:], places),
    )
