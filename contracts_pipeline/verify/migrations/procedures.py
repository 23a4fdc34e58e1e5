"""Code that runs other statements: blocks, routines and dynamic SQL. Whether and how they run is not known."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice, product

from contracts_pipeline.interop.produced import Cause, Place
from contracts_pipeline.interop.sql.statements import Statement, UnreadableError, split
from contracts_pipeline.verify.migrations.branches import Guards, merged
from contracts_pipeline.verify.migrations.database import Database
from contracts_pipeline.verify.migrations.tokens import HOLE, Cursor, NotUnderstoodError

Apply = Callable[[Cursor], None]

DDL = re.compile(r"\b(?:ALTER|DROP|RENAME|CREATE|REPLACE)\s+(?:\w+\s+){0,3}?(?:TABLE|VIEW|SCHEMA|TYPE)\b", re.I)
_CONTROL = ("BEGIN ATOMIC", "BEGIN", "DECLARE", "THEN", "ELSE", "LOOP", "DO", "REPEAT", "EXCEPTION")
_CONDITIONS = ("IF", "ELSIF", "ELSEIF", "WHEN", "CASE", "FOR", "FOREACH", "WHILE")
_VERBS = ("CREATE", "ALTER", "DROP", "RENAME", "REPLACE", "RESTORE", "EXECUTE", "PREPARE", "CALL", "USE")
_MODES = ("IN", "OUT", "INOUT", "VARIADIC")
_RESHAPES = re.compile(r"(add|alter|change|drop|modify|remove|rename)_?(geometry)?(column|table)s?(_if|_type|$)")
_ON_TEXT = ("format", "concat", "concat_ws", "replace", "set_config", "pg_notify")
_MOST_TEXTS = 64
_DEEPEST = 8


class Procedures:
    """`apply` applies one plain statement."""

    def __init__(self, db: Database, apply: Apply) -> None:
        self.db, self._apply = db, apply

    def define(self, cursor: Cursor) -> None:
        cursor.take("IF NOT EXISTS")
        name = cursor.name()[-1].lower()
        parameters = cursor.group() if cursor.sees("(") else Cursor(cursor.statement, [])
        names = [
            next((own.key for own in item.tokens if own.key not in _MODES), "") for item in parameters.rest().items()
        ]
        self.db.routines.setdefault(name, {})[parameters.text] = (names, cursor.rest())

    def block(self, cursor: Cursor, place: Place, arguments: dict[str, list[str]] | None = None) -> None:
        """Runs the body of DO, of a routine, or of BEGIN ... END."""
        text = cursor.text
        body, language = _body(cursor)
        if self.db.session.depth >= _DEEPEST:
            return
        if language not in ("sql", "plpgsql"):
            if DDL.search(text):
                self.db.doubt_all(Cause(place, f"may be changed by code in {language}"))
            return
        with self._uncertain(place, "a block of procedural code", Guards.of(body)):
            self.db.session.variables |= arguments or {}
            for part in body.items(";"):
                self._step(part)

    def _step(self, cursor: Cursor) -> None:
        while cursor:
            if cursor.take("< <"):
                cursor.until(">")
                cursor.take("> >")
            elif cursor.tokens[cursor.position + 1 :] and cursor.ahead[1].key == ":":
                cursor.position += 2
            elif found := cursor.take(*_CONDITIONS):
                condition = cursor.until("THEN", "LOOP", "DO")
                self.calls(condition)
                if found in ("FOR", "FOREACH"):
                    self._forget(condition.until("IN", "AS"))
            elif not cursor.take(*_CONTROL):
                break
        cursor = cursor.rest()
        if cursor.sees(*_VERBS, "SET"):
            self._apply(cursor)
            return
        if cursor.sees("RETURN QUERY EXECUTE", "END", "RAISE") or not cursor:
            return
        self.calls(cursor)
        self.select(cursor.rest())
        if not cursor.sees("SELECT", "UPDATE", "INSERT", "DELETE", "WITH") and cursor.has(":=", "=", "DEFAULT"):
            self.assign(cursor)

    def select(self, cursor: Cursor) -> None:
        """Notes the variables that SELECT ... INTO fills."""
        values = cursor.until("INTO")
        if cursor.take("INTO STRICT", "INTO"):
            targets = list(cursor.until("FROM").items())
            if values.take("SELECT") and len(targets) == 1 and targets[0]:
                self._remember(targets[0].key, self.texts(values.until("FROM")))
            else:
                self._forget(Cursor(cursor.statement, [token for target in targets for token in target.tokens]))

    def assign(self, cursor: Cursor) -> None:
        name = cursor.key
        cursor.until(":=", "=", "DEFAULT")
        if cursor.take(":=", "=", "DEFAULT"):
            self._remember(name, self.texts(cursor.rest()))

    def _remember(self, name: str, texts: list[str]) -> None:
        # Inside a block, an assignment may be passed over.
        earlier = self.db.session.variables.get(name, []) if self.db.session.depth else []
        self.db.session.variables[name] = _capped([*earlier, *texts])

    def _forget(self, names: Cursor) -> None:
        for token in names.tokens:
            self._remember(token.key, [HOLE])

    def texts(self, cursor: Cursor) -> list[str]:
        """Returns the texts that an expression may give, with HOLE for each part that cannot be told."""
        return _joined([self._term(term) for term in cursor.items("||")])

    def _term(self, cursor: Cursor) -> list[str]:
        cursor = cursor.until("::")
        tokens = cursor.tokens
        if tokens and all(token.kind == "string" for token in tokens):
            return ["".join(token.value for token in tokens)]
        if len(tokens) == 1:
            return self.db.session.variables.get(cursor.key, [HOLE])
        function = "" if cursor.sees("(") else cursor.take("IF", "CONCAT", "FORMAT", "QUOTE_IDENT")
        if function is None or not cursor.sees("("):
            return [HOLE]
        inside = cursor.group()
        if cursor:
            return [HOLE]
        if not function:
            inside.take("SELECT")
            return self.texts(inside.until("FROM"))
        arguments = [self.texts(argument) for argument in inside.items()]
        if function == "IF":
            return _capped([text for argument in arguments[1:] for text in argument])
        if function == "FORMAT":
            return _capped([_formatted(*each) for each in islice(product(*arguments), _MOST_TEXTS + 1) if each])
        return _joined(arguments)

    def dynamic(self, texts: list[str], place: Place) -> None:
        """Runs statements that are built at run time. Any table whose shape they would change is in doubt."""
        for text in texts if self.db.session.depth < _DEEPEST else ():
            with self._uncertain(place, "dynamic SQL", None):
                try:
                    for statement in split(text, place, self.db.dialect):
                        self._apply(Cursor.of(statement))
                except UnreadableError:
                    self.db.unreadable.append(Cause(place, ""))

    def calls(self, cursor: Cursor) -> None:
        """Runs the routines that a statement calls, and the DDL that it hands to a function as text."""
        tokens, place = cursor.tokens, cursor.place
        for index, token in enumerate(tokens[:-1]):
            if tokens[index + 1].key != "(":
                continue
            name = token.value.lower()
            if name in self.db.routines:
                self.call(name, Cursor(cursor.statement, tokens[index + 1 :]), place)
            if name in ("dblink", "dblink_exec", "run_command_on_workers", "replicate_ddl_command", "schedule"):
                for argument in Cursor(cursor.statement, tokens[index + 1 :]).group().items():
                    self.dynamic([text for text in self.texts(argument) if DDL.search(text)], place)
            elif name not in self.db.routines and _is_called_for_effect(cursor, index):
                texts = (text for text in tokens[index:] if text.kind == "string")
                if _RESHAPES.search(name) or (name not in _ON_TEXT and any(DDL.match(text.value) for text in texts)):
                    self.db.doubt_mentioned(cursor.text, Cause(place, f"may be changed by the function {name}"))

    def call(self, name: str, cursor: Cursor, place: Place) -> None:
        """Runs every routine of a name, with the arguments that come next."""
        items = list(cursor.group().items()) if cursor.sees("(") else []
        values = [] if any(item.has("= >", ":=") for item in items) else [self.texts(item) for item in items]
        routines = self.db.routines.pop(name)  # so that one which calls itself is run once
        try:
            for names, body in routines.values():
                given = dict(zip(names, values, strict=False))
                self.block(body.rest(), place, {own: given.get(own, [HOLE]) for own in names})
        finally:
            self.db.routines[name] = routines

    @contextmanager
    def _uncertain(self, place: Place, what: str, guards: Guards | None) -> Iterator[None]:
        """Turns the changes that are made inside into doubts. Without `guards`, a doubt covers its whole table."""
        db = self.db
        mark, faults, computed, variables = db.mark(), len(db.unreadable), len(db.computed_names), db.session.variables
        cause = Cause(place, f"may be changed by {what}")
        db.session.variables = dict(variables)
        self.db.session.depth += 1
        try:
            yield
        except NotUnderstoodError:
            db.unreadable.append(cause)
        finally:
            self.db.session.depth -= 1
            db.session.variables = variables | {k: v for k, v in db.session.variables.items() if k.startswith("@")}
        changes = list(db.changes(mark))
        db.undo(mark)
        for before, after in changes:
            if (before is None and after.assumed == {after.name}) or (before is None and after.gone):
                before = db.assume(after.name, place)
            db.put(merged(before, after, cause, guards))
        db.computed_names[computed:] = [(pattern, cause) for pattern, _ in db.computed_names[computed:]]
        if db.unreadable[faults:]:
            del db.unreadable[faults:]
            db.doubt_all(cause)


def _is_called_for_effect(cursor: Cursor, index: int) -> bool:
    """Returns whether the function at a token is one that SELECT or PERFORM calls, and is no part of other work."""
    keys = [token.key for token in cursor.tokens[: index + 1]]
    before = keys[-4:-3] if keys[-2:-1] == ["."] else keys[-2:-1]
    return before in (["SELECT"], ["PERFORM"], ["FROM"]) and not cursor.has("INTO")


def _body(cursor: Cursor) -> tuple[Cursor, str]:
    """Returns the statements of a block or routine, and their language."""
    if cursor.dialect != "postgres":
        head = cursor.until("BEGIN", *_VERBS)
        return cursor.rest(), "python" if head.has("LANGUAGE PYTHON") else "sql"
    if cursor.has("BEGIN ATOMIC"):
        cursor.until("BEGIN ATOMIC")
        return cursor.rest(), "sql"
    language, body = "plpgsql", Cursor(cursor.statement, [])
    while cursor:
        if cursor.take("LANGUAGE"):
            language = cursor.next().value.lower()
        elif cursor.kind == "string" and (
            not cursor.position or cursor.tokens[cursor.position - 1].key not in ("=", "TO")
        ):
            body = Cursor.of(Statement(cursor.place, cursor.next().value, cursor.dialect))
        else:
            cursor.skip()
    return body, language


def _capped(texts: list[str]) -> list[str]:
    distinct = list(dict.fromkeys(texts))
    return distinct if 0 < len(distinct) <= _MOST_TEXTS else [HOLE]


def _joined(parts: list[list[str]]) -> list[str]:
    return _capped(["".join(each) for each in islice(product(*parts), _MOST_TEXTS + 1)])


def _formatted(template: str, *arguments: str) -> str:
    following = iter(arguments)

    def filled(found: re.Match[str]) -> str:
        if found[2] == "%":
            return "%"
        value = "".join(arguments[int(found[1]) - 1 :][:1]) if found[1] else next(following, HOLE)
        return {"I": '"{}"'.format(value.replace('"', '""')), "L": "'?'"}.get(found[2], value)

    return re.sub(r"%(?:(\d+)\$)?-?\d*([sIL%])", filled, template)
