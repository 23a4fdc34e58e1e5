"""The functions that a rule may call: what each takes and what it gives."""

import re
import zoneinfo
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from contracts_pipeline.contract import rule_patterns
from contracts_pipeline.contract.rule_coercion import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INT,
    INTERVALS,
    LOCAL_TIME,
    NULL,
    OPEN,
    STRING,
    TIMESTAMP,
    arithmetic,
    cast,
    common_type,
    decimal_for,
    decimal_type,
    digits_of,
    is_open_number,
    unify,
)
from contracts_pipeline.contract.rule_refusals import unlisted_function
from contracts_pipeline.contract.rule_syntax import MICROSECONDS, MONTHS, RuleError
from contracts_pipeline.contract.rule_terms import Term, literal
from contracts_pipeline.contract.types import FLOATS, INTEGER_BITS, NESTED, NUMERIC, TEMPORAL, UNKNOWN, DataType
from contracts_pipeline.words import count

MAX_PADDING = 1_000
_UNIX_FORMAT = literal("yyyy-MM-dd HH:mm:ss", STRING)
TIME_UNITS = (*MICROSECONDS, *MONTHS, "quarter")


def _signatures(*rows: tuple[str, str]) -> dict[str, str]:
    return {name: signature for names, signature in rows for name in names.split()}


# A parameter ends in ? if it is optional, * if it repeats, ! if it must be a literal. All that are `same` are cast to
# one type. `local` is a time as the clock shows it in the contract's zone; `time` is a timestamp of either kind.
SCALARS = _signatures(
    ("coalesce", "same same* -> same"),
    ("greatest least", "same same same* -> same"),
    ("nullif", "same same -> same"),
    ("equal_null", "same same -> boolean"),
    ("if", "boolean same same -> same"),
    ("nvl2", "any same same -> same"),
    ("isnull isnotnull", "any -> boolean"),
    ("abs negative", "amount -> widened"),
    ("round bround", "number int!? -> rounded"),
    ("floor ceil", "number int!? -> whole"),
    ("sign sqrt cbrt exp ln log10 log2 sin cos tan asin acos atan radians degrees", "double -> double"),
    ("power atan2", "double double -> double"),
    ("log", "double double? -> double"),
    ("pi", "-> double"),
    ("length octet_length", "bytes -> int"),
    ("ascii", "string -> int"),
    ("lower upper initcap reverse md5 sha1", "string -> string"),
    ("sha2", "bytes int! -> string"),
    ("btrim", "string string? -> string"),
    ("ltrim rtrim", "string -> string"),
    ("substring", "string int int? -> string"),
    ("left right", "string int -> string"),
    ("lpad rpad", "string int! string? -> string"),
    ("concat", "string string* -> string"),
    ("concat_ws", "string string string* -> string"),
    ("replace", "string string string? -> string"),
    ("translate", "string string string -> string"),
    ("contains startswith endswith", "string string -> boolean"),
    ("instr", "string string -> int"),
    ("locate", "string string int? -> int"),
    ("split", "string string! -> strings"),
    ("split_part", "string string int! -> string"),
    ("substring_index", "string string! int! -> string"),
    ("like ilike", "string string string!? -> boolean"),
    ("rlike", "string string -> boolean"),
    ("regexp_extract", "string string! int!? -> string"),
    ("regexp_replace", "string string! string! -> string"),
    ("regexp_substr", "string string! -> string"),
    ("regexp_count", "string string! -> int"),
    ("current_date", "-> date"),
    ("current_timestamp", "-> timestamp"),
    ("year quarter month day dayofweek weekday dayofyear weekofyear", "date -> int"),
    ("hour minute second", "local -> int"),
    ("datediff", "date date -> int"),
    ("date_add date_sub add_months", "date int -> date"),
    ("timestampdiff", "string! local local -> bigint"),
    ("timestampadd", "string! bigint time -> last"),
    ("months_between", "timestamp timestamp -> double"),
    ("last_day", "date -> date"),
    ("make_date", "int int int -> date"),
    ("date_trunc", "string! timestamp -> timestamp"),
    ("trunc", "date string! -> date"),
    ("date_format", "local string! -> string"),
    ("to_date", "string string! -> date"),
    ("to_timestamp", "string string! -> timestamp"),
    ("unix_timestamp unix_seconds unix_millis unix_micros", "timestamp -> bigint"),
    ("from_unixtime", "bigint string!? -> string"),
    ("timestamp_seconds", "number -> timestamp"),
    ("timestamp_millis timestamp_micros", "bigint -> timestamp"),
    ("from_utc_timestamp to_utc_timestamp", "timestamp string! -> timestamp"),
    ("array", "same* -> array"),
    ("size", "collection -> int"),
    ("array_contains", "array same -> boolean"),
    ("arrays_overlap", "array array -> boolean"),
    ("array_distinct", "array -> first"),
    ("array_except array_intersect", "array array -> first"),
    ("array_min array_max", "array -> element"),
    ("array_join", "array string! -> string"),
    ("element_at", "collection any -> element"),
    ("get", "array int -> element"),
    ("map_keys", "map -> keys"),
    ("map_values", "map -> values"),
    ("map_contains_key", "map any -> boolean"),
)
AGGREGATES = _signatures(
    ("count", "any* -> bigint"),
    ("approx_count_distinct", "any double!? -> bigint"),
    ("collect_set collect_list", "any -> bigint"),  # only inside size, so it stands for that
    ("count_if", "boolean -> bigint"),
    ("sum", "number -> total"),
    ("avg", "number -> mean"),
    ("min max", "same -> same"),
    ("min_by max_by", "any same -> first"),
    ("bool_and bool_or", "boolean -> boolean"),
    ("stddev stddev_pop variance var_pop median", "double -> double"),
    ("corr covar_samp covar_pop", "double double -> double"),
    ("percentile percentile_cont percentile_disc", "double double! -> double"),
    ("percentile_approx", "number double! int!? -> first"),
)
WINDOW_FUNCTIONS = _signatures(
    ("row_number rank dense_rank", "-> int"),
    ("percent_rank cume_dist", "-> double"),
    ("ntile", "int! -> int"),
    ("lag lead", "same int!? same? -> same"),
    ("first_value last_value", "any -> first"),
    ("nth_value", "any int! -> first"),
)
GENERATORS = ("explode", "explode_outer")
HIGHER_ORDER = ("exists", "forall", "filter", "transform")
SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "coalesce": "nvl ifnull",
        "ceil": "ceiling",
        "sign": "signum",
        "power": "pow",
        "length": "len char_length character_length",
        "lower": "lcase",
        "upper": "ucase",
        "locate": "position",
        "rlike": "regexp regexp_like",
        "current_date": "curdate",
        "current_timestamp": "now",
        "day": "dayofmonth",
        "datediff": "date_diff",
        "date_add": "dateadd",
        "date_part": "datepart",
        "unix_timestamp": "to_unix_timestamp",
        "to_date": "try_to_date",
        "to_timestamp": "try_to_timestamp",
        "size": "cardinality array_size",
        "element_at": "try_element_at",
        "avg": "mean",
        "bool_and": "every",
        "bool_or": "any some",
        "stddev": "std stddev_samp",
        "variance": "var_samp",
        "percentile_approx": "approx_percentile",
        "first_value": "first",
        "last_value": "last",
    }.items()
    for synonym in synonyms.split()
}
_OPERATORS = {"mod": "%", "pmod": "pmod", "try_divide": "/"}
_CASTS = {
    **{name: DataType(name) for name in ("string", "boolean", *INTEGER_BITS, *FLOATS, "date", "timestamp")},
    "decimal": DataType("decimal", 10, 0),
}
_SIGNATURES = SCALARS | AGGREGATES | WINDOW_FUNCTIONS
# Those that the grammar spells, such as `extract(year FROM a)`.
_SYNTAX = ("cast", "try_cast", "extract", "trim", "substr")
_PLACES = {
    **dict.fromkeys(GENERATORS, "stands alone in a query's SELECT list, or after LATERAL VIEW"),
    "make_interval": "can only be added to a date or timestamp, or subtracted from one",
}
FUNCTIONS = frozenset((*_SIGNATURES, *SYNONYMS, *HIGHER_ORDER, *_OPERATORS, *_CASTS, *_SYNTAX, *_PLACES, "date_part"))

REGEX_FUNCTIONS = ("rlike", "split", "regexp_extract", "regexp_substr", "regexp_replace", "regexp_count")
_SORTING = ("greatest", "least", "min", "max", "min_by", "max_by")
_ACCEPTS = {
    "boolean": ("boolean",),
    "string": ("string", "boolean", *NUMERIC, *TEMPORAL),
    "bytes": ("string", "binary", "boolean", *NUMERIC, *TEMPORAL),
    **dict.fromkeys(("int", "bigint", "double", "number"), (*NUMERIC, "string")),
    "amount": (*NUMERIC, *INTERVALS, "string"),
    **dict.fromkeys(("date", "timestamp", "time", "local"), (*TEMPORAL, "string")),
    "array": ("array",),
    "map": ("map",),
    "collection": ("array", "map"),
}
_NOUNS = {
    "bytes": "string",
    "amount": "number",
    "double": "number",
    "int": "whole number",
    "bigint": "whole number",
    "time": "timestamp",
    "local": "timestamp",
    "collection": "array or map",
}
_DATE_PARTS = {
    spelling: name
    for name, spellings in {
        "year": "year y years yr yrs",
        "quarter": "quarter qtr",
        "month": "month mon mons months",
        "weekofyear": "week w weeks",
        "day": "day d days",
        "dayofweek": "dayofweek dow",
        "dayofweek_iso": "dayofweek_iso dow_iso",
        "dayofyear": "doy",
        "hour": "hour h hours hr hrs",
        "minute": "minute m min mins minutes",
        "second": "second s sec seconds secs",
    }.items()
    for spelling in spellings.split()
}
_TRUNC_UNITS = {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}


def canonical(typed: str) -> str:
    name = typed.lower()
    if name not in FUNCTIONS:
        raise RuleError(unlisted_function(typed, FUNCTIONS))
    return SYNONYMS.get(name, name)


def called(node: exp.Expr | None) -> str | None:
    """The function that a node calls, if it is a call."""
    if isinstance(node, exp.Paren):
        return called(node.this)
    return SYNONYMS.get(node.name.lower(), node.name.lower()) if isinstance(node, exp.Anonymous) else None


def takes_a_literal(name: str, position: int) -> bool:
    listed = _SIGNATURES.get(name, "string!" if name == "date_part" else "").partition("->")[0].split()
    return "!" in "".join(listed[position : position + 1])


def call(typed: str, *args: Term) -> Term:
    """Checks a call and casts its arguments."""
    name = canonical(typed)
    if (rewritten := _as_other_call(typed, name, args)) is not None:
        return rewritten
    if name not in _SIGNATURES:
        raise RuleError(f"{typed} {_PLACES.get(name, 'does not take these arguments')}")
    listed, _, result = _SIGNATURES[name].partition("->")
    parameters = _parameters(typed, listed.split(), len(args))
    converted = [_argument(typed, parameter, arg) for parameter, arg in zip(parameters, args, strict=True)]
    alike = [position for position, parameter in enumerate(parameters) if parameter.startswith("same")]
    same = (sortable if name in _SORTING else comparable if name in ("nullif", "equal_null") else unify)(
        [args[position] for position in alike], typed
    )
    for position, term in zip(alike, same, strict=True):
        converted[position] = term
    if name in _CHECKS:
        converted = _CHECKS[name](name, converted)
    same_type = converted[alike[0]].type if alike else NULL
    return Term(name, tuple(converted), _result(result.strip(), converted, same_type))


def add_calendar_interval(start: Term, operator: str, parts: Sequence[Term]) -> Term:
    """`start + make_interval(...)`, or minus: first the months, then the days, then the elapsed time."""
    units = ("year", "month", "week", "day", "hour", "minute", "second")
    _parameters("make_interval", ["int?"] * len(units), len(parts))
    totals: dict[str, Term] = {}
    for unit, part in zip(units, parts, strict=False):
        amount = _argument("make_interval", "number" if unit == "second" else "int", part)
        if part == literal("0", INT):
            continue
        step = "month" if unit in MONTHS else "day" if unit in ("week", "day") else "microsecond"
        size = MONTHS.get(unit) or MICROSECONDS[unit] // MICROSECONDS[step]
        amount = cast(amount, DataType("decimal", 18, 6)) if unit == "second" else amount
        amount = arithmetic("*", amount, literal(str(size if operator == "+" else -size), BIGINT))
        totals[step] = arithmetic("+", totals[step], amount) if step in totals else amount
    moved = _argument("make_interval", "time", start)
    for step, total in totals.items():
        moved = call("timestampadd", literal(step, STRING), total, moved)
    return cast(moved, start.type) if start.type.kind == "date" else moved


def comparable(terms: Sequence[Term], what: str) -> tuple[Term, ...]:
    if any(term.type.kind == "map" for term in terms):
        raise RuleError(f"{what} cannot compare maps")
    return unify(terms, what)


def sortable(terms: Sequence[Term], what: str) -> tuple[Term, ...]:
    """Engines disagree on where a null inside a nested value sorts."""
    if any(term.type.kind in NESTED for term in terms):
        raise RuleError(f"{what} cannot order arrays, maps or structs")
    return unify(terms, what)


def condition(term: Term, what: str) -> Term:
    if term.type.kind not in ("boolean", *OPEN):
        raise RuleError(f"{what} must be true or false (boolean), not {term.type}")
    return cast(term, BOOLEAN)


def _as_other_call(typed: str, name: str, args: tuple[Term, ...]) -> Term | None:
    if name in _OPERATORS:
        _parameters(typed, ["number", "number"], len(args))
        return arithmetic(_OPERATORS[name], *args)
    if name in _CASTS or (name in ("to_date", "to_timestamp") and len(args) == 1):
        _parameters(typed, ["any"], len(args))
        return cast(args[0], _CASTS[name.removeprefix("to_")])
    if name in ("to_date", "to_timestamp") and len(args) == 2 and args[0].type.kind in TEMPORAL:
        return cast(args[0], DataType(name.removeprefix("to_")))
    if typed.lower() == "unix_timestamp" and not args:
        return call(name, call("now"))
    if name == "unix_timestamp" and [arg.type.kind for arg in args] != ["timestamp"]:
        _parameters(typed, ["time", "string!?"], len(args))
        return Term(name, (_unix_time(typed, *args),), BIGINT)
    if name in ("floor", "ceil") and len(args) == 2 and args[0].type.kind == "string":
        return call(typed, cast(args[0], DataType("decimal", 38, 18)), args[1])
    if name in ("datediff", "date_add") and len(args) == 3:
        return call("timestampdiff" if name == "datediff" else "timestampadd", *args)
    if name in ("abs", "negative") and [arg.type for arg in args] == [NULL]:
        return args[0]
    if typed.lower() in ("nvl", "ifnull"):
        _parameters(typed, ["same", "same"], len(args))
    if name == "date_part":
        _parameters(typed, ["string!", "time"], len(args))
        return _date_part(*args)
    return None


def _unix_time(typed: str, value: Term, date_format: Term = _UNIX_FORMAT) -> Term:
    """Unlike a cast, this reads text by a format even where none is given, and a time without a zone as UTC."""
    if value.type.kind != "string":
        return _argument(typed, "time", value)
    shape = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
    if date_format == _UNIX_FORMAT and value.constant is not None and not re.fullmatch(shape, value.constant):
        raise RuleError(f"{typed} reads text as {_UNIX_FORMAT.text}; give it the format of '{value.constant[:40]}'")
    return call("to_timestamp", value, _argument(typed, "string!", date_format))


def _date_part(field: Term, source: Term) -> Term:
    part = _DATE_PARTS.get((field.constant or "").lower())
    if part is None:
        raise RuleError(
            "the part of a date is year, quarter, month, week, day, dow, dow_iso, doy, hour, minute or second"
        )
    if part == "dayofweek_iso":
        return arithmetic("+", call("weekday", source), literal("1", INT))
    if part == "second":
        return Term("exact_second", call(part, source).args, DataType("decimal", 8, 6))
    return call(part, source)


def _parameters(typed: str, listed: list[str], given: int) -> list[str]:
    fewest = sum(parameter[-1] not in "?*" for parameter in listed)
    repeats = bool(listed) and listed[-1].endswith("*")
    if given < fewest or (given > len(listed) and not repeats):
        most = count(fewest if repeats else len(listed), "argument")
        wanted = f"at least {most}" if repeats else most if fewest == len(listed) else f"{fewest} to {most}"
        raise RuleError(f"{typed} takes {wanted}, not {given}")
    return (listed + listed[-1:] * given)[:given]


def _argument(typed: str, parameter: str, arg: Term) -> Term:
    wanted, kind = parameter.rstrip("?*!"), arg.type.kind
    if wanted in ("any", "same"):
        return arg
    noun = _NOUNS.get(wanted, wanted)
    if kind not in (*_ACCEPTS[wanted], *OPEN):
        raise RuleError(f"{typed} takes {'an' if noun[0] == 'a' else 'a'} {noun} here, not {arg.type}")
    if "!" in parameter:
        fitting = {"int": tuple(INTEGER_BITS), "double": NUMERIC, "string": ("string",)}[wanted]
        if arg.name != "literal" or kind not in fitting:
            raise RuleError(f"{typed} takes a literal {noun} here")
        return arg
    if wanted in ("array", "map", "collection"):
        nothing = DataType("map", key=NULL, element=NULL) if wanted == "map" else DataType("array", element=NULL)
        return cast(arg, nothing) if kind == "null" else arg
    if wanted in ("number", "amount"):
        return cast(arg, DOUBLE) if kind in ("string", "null") else arg
    if wanted in ("time", "local"):
        moment = arg if kind == "timestamp_ntz" else cast(arg, TIMESTAMP)
        return cast(moment, LOCAL_TIME) if wanted == "local" else moment
    if wanted == "bytes":
        return arg if kind == "binary" else cast(arg, STRING)
    return cast(arg, DataType(wanted))


def _result(result: str, args: Sequence[Term], same: DataType) -> DataType:
    first = args[0].type if args else NULL
    if result in ("widened", "rounded", "whole", "total", "mean"):
        return _numeric_result(result, args)
    return {
        "same": same,
        "first": first,
        "last": args[-1].type if args else NULL,
        "element": first.element or UNKNOWN,
        "array": DataType("array", element=same),
        "strings": DataType("array", element=STRING),
        "keys": DataType("array", element=first.key),
        "values": DataType("array", element=first.element),
    }.get(result, DataType(result))


def _numeric_result(result: str, args: Sequence[Term]) -> DataType:
    given = args[0].type
    if result == "whole" and args[1:] and given.kind in NUMERIC and not is_open_number(given):
        precision, scale = digits_of(decimal_for(given))
        places = min(_whole_number(args[1]), scale)
        return decimal_type(max(precision - scale, -places) + 1 + max(places, 0), max(places, 0))
    if given.kind in INTEGER_BITS:
        return DOUBLE if result == "mean" else BIGINT
    if given.kind in FLOATS:
        return {"whole": BIGINT, "total": DOUBLE, "mean": DOUBLE}.get(result, given)
    if given.kind != "decimal" or is_open_number(given) or result == "widened":
        return given
    precision, scale = digits_of(given)
    if result in ("total", "mean"):
        return decimal_type(precision + 10, scale) if result == "total" else decimal_type(precision + 4, scale + 4)
    places = min(max(_whole_number(args[1]) if args[1:] else 0, 0), scale)
    return decimal_type(precision - scale + 1 + places, places)


def _whole_number(term: Term) -> int:
    return int(term.constant or 0)


def _within(position: int, lowest: int, highest: int) -> Callable[[str, list[Term]], list[Term]]:
    def check(name: str, args: list[Term]) -> list[Term]:
        if args[position:] and not lowest <= float(args[position].constant or 0) <= highest:
            raise RuleError(f"argument {position + 1} of {name} must be from {lowest:,} to {highest:,}")
        return args

    return check


def _check_regex(name: str, args: list[Term]) -> list[Term]:
    pattern = args[1].constant
    if pattern is None:
        return args
    groups = rule_patterns.regex_groups(pattern)
    if name == "regexp_extract":
        args = args if args[2:] else [*args, literal("1", INT)]
        if not 0 <= _whole_number(args[2]) <= min(groups, 9):
            raise RuleError(f"regexp_extract asks for group {args[2].text} of a pattern with {count(groups, 'group')}")
    elif name not in ("rlike", "regexp_substr") and (name, pattern) != ("split", "") and _matches_nothing(pattern):
        raise RuleError(f"the pattern of {name} must not match empty text, where engines disagree")
    if name == "regexp_replace":
        rule_patterns.replacement_pieces(args[2].constant or "", groups)
    return args


def _matches_nothing(pattern: str) -> bool:
    import re2

    return any(found.start() == found.end() for probe in ("", "a 1") for found in re2.finditer(pattern, probe))


def _check_like(name: str, args: list[Term]) -> list[Term]:
    escape = args[2].constant or "" if args[2:] else "\\"
    if not re.fullmatch(r"[ -~]", escape) or (name == "ilike" and escape.isalpha()):
        raise RuleError("ESCAPE takes one ASCII character, and no letter with ILIKE")
    rule_patterns.check_like(args[1].constant or "", escape)
    return [*args[:2], literal(escape, STRING)]


def _check_unit(name: str, args: list[Term]) -> list[Term]:
    position = 1 if name == "trunc" else 0
    typed = (args[position].constant or "").lower()
    unit = _TRUNC_UNITS.get(typed, typed) if "trunc" in name else typed
    units = ("week", "month", "quarter", "year") if name == "trunc" else TIME_UNITS
    if unit not in units:
        raise RuleError(f"'{typed}' is no unit of {name}; use one of {', '.join(units)}")
    args[position] = literal(unit, STRING)
    return args


def _check_date_format(name: str, args: list[Term]) -> list[Term]:
    args = args if args[1:] else [*args, _UNIX_FORMAT]
    known = rule_patterns.INPUT_DATE_FIELDS if name.startswith("to_") else rule_patterns.OUTPUT_DATE_FIELDS
    pieces = rule_patterns.date_pieces(args[1].constant or "", known)
    if not pieces:
        raise RuleError(f"the format of {name} is empty")
    if ("XXX", True) in pieces[:-1]:
        raise RuleError("XXX can only stand at the end of a date format")
    return args


def _check_digest(_: str, args: list[Term]) -> list[Term]:
    if _whole_number(args[1]) not in (0, 256):
        raise RuleError("sha2 is supported with 256 bits only")
    return args


def _check_zone(_: str, args: list[Term]) -> list[Term]:
    zone = args[1].constant or ""
    if zone not in zoneinfo.available_timezones() or not (zone == "UTC" or "/" in zone):
        raise RuleError(f"'{zone}' is not a time zone such as Europe/Paris")
    return args


def _check_part(name: str, args: list[Term]) -> list[Term]:
    if name == "split_part" and _whole_number(args[2]) == 0:
        raise RuleError("split_part counts from 1")
    return _within(2, -(2**31), 2**31 - 1)(name, args)


def _check_lookup(name: str, args: list[Term]) -> list[Term]:
    holder, key = args
    if holder.type.kind == "array":
        index = _argument(name, "int", key)
        if index.constant is not None and float(index.constant) == 0:
            raise RuleError("element_at counts from 1")
        return [holder, index]
    if holder.type.kind == "unknown":
        return args
    common = common_type([holder.type.key or UNKNOWN, key.type], name)
    return [holder if common == STRING else cast(holder, replace(holder.type, key=common)), cast(key, common)]


def _check_members(name: str, args: list[Term]) -> list[Term]:
    if name in ("arrays_overlap", "array_except", "array_intersect"):
        return list(unify(args, name))
    if name == "array_join":
        if (args[0].type.element or UNKNOWN).kind not in ("string", *OPEN):
            raise RuleError(f"array_join takes an array of strings, not {args[0].type}")
        return [cast(args[0], DataType("array", element=STRING)), args[1]]
    element = args[0].type.element or UNKNOWN
    kinds = {element.kind, args[1].type.kind} - set(OPEN)
    if "string" in kinds and len(kinds) > 1:
        raise RuleError(f"array_contains cannot mix {element} and {args[1].type}")
    common = common_type([element, args[1].type], name)
    return [cast(args[0], DataType("array", element=common)), cast(args[1], common)]


_CHECKS: dict[str, Callable[[str, list[Term]], list[Term]]] = {
    **dict.fromkeys(REGEX_FUNCTIONS, _check_regex),
    **dict.fromkeys(("like", "ilike"), _check_like),
    **dict.fromkeys(("timestampdiff", "timestampadd", "date_trunc", "trunc"), _check_unit),
    **dict.fromkeys(("date_format", "from_unixtime", "to_date", "to_timestamp"), _check_date_format),
    **dict.fromkeys(("from_utc_timestamp", "to_utc_timestamp"), _check_zone),
    **dict.fromkeys(("split_part", "substring_index"), _check_part),
    **dict.fromkeys(("element_at", "map_contains_key"), _check_lookup),
    **dict.fromkeys(
        ("array_contains", "arrays_overlap", "array_except", "array_intersect", "array_join"), _check_members
    ),
    **dict.fromkeys(("percentile", "percentile_cont", "percentile_disc", "percentile_approx"), _within(1, 0, 1)),
    **dict.fromkeys(("lpad", "rpad"), _within(1, 0, MAX_PADDING)),
    **dict.fromkeys(("lag", "lead"), _within(1, -(2**31), 2**31 - 1)),
    **dict.fromkeys(("round", "bround", "floor", "ceil"), _within(1, -18, 18)),
    "sha2": _check_digest,
    "ntile": _within(0, 1, 2**31 - 1),
    "nth_value": _within(1, 1, 2**31 - 1),
}
