"""Finds every use that a code base makes of contracted tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from contracts_pipeline.contract import words
from contracts_pipeline.contract.model import Contract
from contracts_pipeline.interop.produced import Place, TableName
from contracts_pipeline.verify.findings import Finding
from contracts_pipeline.verify.matching import ContractIndex, Likeness, ambiguity
from contracts_pipeline.verify.queries.relations import OPEN, Field, Origin, Read, Relation, side_by_side
from contracts_pipeline.verify.queries.tracing import Tracer
from contracts_pipeline.verify.queries.units import ANY_TABLE, MODELS, Definitions, Unit, parents_first, words_in


@dataclass
class Usage:
    reads: list[tuple[Unit, Read]] = field(default_factory=list)
    """The reads of columns, and with an empty path those of the tables themselves."""
    unknown: list[Finding] = field(default_factory=list)


def find_usage(units: Sequence[Unit], index: ContractIndex, exempt: set[str]) -> Usage:
    """Traces the units. That a read of one of the `exempt` contracts cannot be followed is of no concern."""
    return _Finder(units, index, exempt).run()


class _Finder:
    def __init__(self, units: Sequence[Unit], index: ContractIndex, exempt: set[str]) -> None:
        self._exempt = exempt
        self._units = units
        self._index = index
        self._definitions = Definitions(units)
        self._altered = {unit.alters[-1].lower() for unit in units if unit.alters}
        foreign = (
            _qualified(name, unit) for unit in units if unit.query for name in unit.names if not self._own(name, unit)
        )
        self._matches = index.match(set(foreign))
        self._relations: dict[Unit, Relation] = {}
        self._contracted: dict[str, Relation] = {}
        self._used: set[Unit] = set()
        self._usage = Usage()

    def run(self) -> Usage:
        for unit in parents_first(self._units, self._parents):
            self._relations[unit] = self._trace(unit)
        for unit in self._units:
            if unit.keeps == "query" and unit not in self._used:
                self._output(unit, self._relations[unit])
        return self._usage

    def _parents(self, unit: Unit) -> Iterator[Unit]:
        return (parent for name in unit.names for parent in self._definitions.find(name, unit))

    def _trace(self, unit: Unit) -> Relation:
        if unit.query is None:
            if unit.fault:
                self._report_fault(unit, unit.fault.place, unit.fault.what)
            return unit.declared
        tracer = Tracer(unit.dialect, partial(self._table, unit))
        try:
            relation = tracer.query(unit.query).renamed(unit.column_names)
        except RecursionError:
            self._report_fault(unit, unit.at(1), "the query is nested too deeply")
            return OPEN
        self._usage.reads += [(unit, read) for read in tracer.reads]
        if skipped := self._mentioned(unit, " ".join(f'"{name[-1]}"' for name in tracer.skipped(unit.query))):
            message = f"this reads {words.listing(skipped)} in a clause that cannot be followed"
            self._unknown(unit.at(1), message, "read the table in a plain query")
        blanks = unit.query.find_all(exp.Parameter, exp.Placeholder, exp.Anonymous)
        if any(_may_be_any_column(node, unit.text) for node in blanks):
            self._report_fault(unit, unit.at(1), "a column's name is filled in at run time")
        if unit.keeps != "rows":
            return relation
        self._output(unit, relation)
        return relation.stored()

    def _output(self, unit: Unit, relation: Relation) -> None:
        self._usage.reads += [(unit, read) for read in relation.reads(1)]

    def _own(self, name: TableName, reader: Unit) -> list[Unit]:
        """Returns the code's own definitions of a name, unless that is a contract's source."""
        found = [unit for unit in self._definitions.find(name, reader) if not unit.is_foreign]
        if name == reader.defines and name[1:] and name[0] != MODELS:  # an incremental model reads its own table
            found = found or [reader]
        built = [unit for unit in found if unit.query or unit.fault or unit.defines[0] == MODELS]
        # A bare CREATE TABLE of the same name is a copy of the producer's, for tests.
        least = Likeness.OTHER_CATALOG if built else Likeness.NAME
        return [unit for unit in found if self._index.likeness(unit.defines) < least or unit.defines[0] == MODELS]

    def _table(self, unit: Unit, parts: Sequence[str] | None, line: int) -> Relation:
        if parts is None:
            self._unknown(unit.at(line), "the table's name is put together at run time", "write the name in the query")
            return OPEN
        name = tuple(parts)
        if not name[-1]:
            if named := self._mentioned(unit, name[0]):
                message = f"a table function may read {words.listing(named)}"
                self._unknown(unit.at(line), message, "read the table by its name")
            return OPEN
        if own := self._own(name, unit):
            if unit.keeps != "nothing":
                self._used.update(each for each in own if each is not unit)
            return self._defined(own)
        if contracts := self._contracts(_qualified(name, unit), lambda: unit.at(line)):
            self._usage.reads += [(unit, Read(Origin.of(contract), line)) for contract in contracts]
            return _any_of([self._columns(contract) for contract in contracts])
        return self._defined(self._definitions.find(name, unit))

    def _defined(self, units: list[Unit]) -> Relation:
        relation = _any_of([self._relations.get(unit, OPEN) for unit in units])
        return replace(relation, is_open=True) if units and units[0].defines[-1].lower() in self._altered else relation

    def _columns(self, contract: Contract) -> Relation:
        if contract.name not in self._contracted:
            self._contracted[contract.name] = Relation.of(contract)
        return self._contracted[contract.name]

    def _contracts(self, name: TableName, place: Callable[[], Place]) -> list[Contract]:
        likeness, found = self._index.nearest(name)
        if not found:
            return []
        # Code may spell one table in several ways, so only a name in another schema has to be the best match.
        if likeness < Likeness.NAME and name not in self._matches.contracts and name not in self._matches.ambiguous:
            return []
        why = self._matches.ambiguous.get(name)
        if len({(contract.source or contract.name).lower() for contract in found}) > 1:
            why = ambiguity(name, found)
        if why:
            self._unknown(place(), why, "name the table's schema as the contract's `source` does")
        return [] if why else found

    def _mentioned(self, unit: Unit, text: str) -> list[str]:
        """Returns the contracts whose columns a text could reach, by the names in it."""
        found: set[str] = set()
        for word in words_in(text):
            found.update(contract.name for contract in self._index.contracts_of((word,)))
            for parent in (*self._definitions.find((word,), unit), *self._definitions.find((MODELS, word), unit)):
                relation = self._relations.get(parent, OPEN)
                origins = (origin for column in relation.fields for origin in column.origins)
                found.update(origin.table for origin in (*relation.tables, *origins))
                self._used.add(parent)
        return sorted(found - self._exempt)

    def _report_fault(self, unit: Unit, place: Place, what: str) -> None:
        named = self._mentioned(unit, unit.text)
        if named or ANY_TABLE in unit.text:
            message = f"what this reads{f' of {words.listing(named)}' if named else ''} could not be worked out: {what}"
            advice = "correct the SQL or --dialect, or write it as a plain query"
            if what.startswith("the file is not"):
                advice = "convert the file"
            elif "dbt" in what:
                advice = "check the `target/` folder that `dbt compile` writes"
            self._unknown(place, message, advice)

    def _unknown(self, place: Place, message: str, advice: str | None) -> None:
        self._usage.unknown.append(Finding(level="unknown", place=place, message=message, advice=advice))


def _may_be_any_column(node: exp.Expr, text: str) -> bool:
    """Returns whether a node is `IDENTIFIER()` for a column, or a placeholder where no value would stand."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower() == "identifier" and not isinstance(node.parent, exp.Table)
    is_text = f"{{{node.name}}}" in text  # {name} and ${name} are replaced as text, and others are bound as values
    return is_text and isinstance(node.parent, exp.Select | exp.Where | exp.Connector | exp.Group | exp.Ordered)


def _qualified(name: TableName, unit: Unit) -> TableName:
    return name[1:] if name[0] == MODELS else name if name[1:] else (*unit.schema, *name)


def _any_of(relations: list[Relation]) -> Relation:
    """Returns the columns of a name that has several definitions, any of which may be in force."""
    if len(relations) < 2:
        return relations[0] if relations else OPEN
    both, origins = side_by_side(relations), dict[str | None, frozenset[Origin]]()
    for column in both.fields:
        origins[column.name] = origins.get(column.name, frozenset()) | column.origins
    return replace(both, fields=tuple(Field(name, each) for name, each in origins.items()))
