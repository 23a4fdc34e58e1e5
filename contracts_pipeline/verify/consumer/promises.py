"""Holds what a team's code reads to what the contracts promise that team."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from contracts_pipeline.contract import words
from contracts_pipeline.contract.columns import ROOT, ColumnPath
from contracts_pipeline.contract.model import Consumer, Contract
from contracts_pipeline.contract.yaml.writing import plain, scalar
from contracts_pipeline.verify.consumer.usage import Usage
from contracts_pipeline.verify.findings import Finding, Level, Verification
from contracts_pipeline.verify.queries.relations import Read
from contracts_pipeline.verify.queries.units import Unit

Reads = Sequence[tuple[Unit, Read]]


def hold_to_promises(usage: Usage, team: str) -> Verification:
    verification = Verification(side="consumer", findings=list(usage.unknown))
    by_contract: dict[str, list[tuple[Unit, Read]]] = defaultdict(list)
    for unit, read in usage.reads:
        by_contract[read.origin.table].append((unit, read))
    for name, reads in by_contract.items():
        promise = _Promise(reads[0][1].origin.contract, team)
        verification.contracts.add(name)
        if is_own_table(promise.contract, team):
            continue
        if not promise.contract.is_monitored:
            verification.findings += promise.of_retired(reads)
        else:
            reads = _without_struct_mentions(reads)
            verification.findings += promise.findings(reads)
            verification.entries[name] = promise.needed_entry(reads)
    return verification


def is_own_table(contract: Contract, team: str) -> bool:
    """Returns whether the team produces the table and is no listed consumer, so that it needs no promise."""
    listed = {each.team.casefold() for each in contract.consumers}
    return team.casefold() == contract.producer.team.casefold() and team.casefold() not in listed


def _without_struct_mentions(reads: Reads) -> list[tuple[Unit, Read]]:
    """Drops the mention of a struct that is handed on, if some code goes on to read fields of it."""
    holders = {holder for _, read in reads for holder in read.origin.path.lineage[:-1]}
    return [(unit, read) for unit, read in reads if read.how != "name" or read.origin.path not in holders]


class _Promise:
    """What one contract promises one team, which it may list more than once."""

    def __init__(self, contract: Contract, team: str) -> None:
        self.contract = contract
        self.entries = tuple(each for each in contract.consumers if each.team.casefold() == team.casefold())
        self._team = self.entries[0].team if self.entries else team
        self._has_all = not self.entries or any(each.columns is None for each in self.entries)
        self._listed = {contract.find(name) for each in self.entries for name in each.columns or ()}
        self._producer = f"{contract.producer.team} ({contract.producer.contact})"

    def _covers(self, path: ColumnPath) -> bool:
        if self._has_all or not self._listed.isdisjoint(path.lineage):
            return True
        parts = self.contract.columns[path].parts()
        return bool(parts) and all(self._covers(path.child(step)) for step in parts)

    def findings(self, reads: Reads) -> Iterator[Finding]:
        """Yields one finding for each column and file, at its first line. A certain read goes before a doubtful one."""
        seen: set[tuple[str, str]] = set()
        starred: dict[tuple[Unit, int], list[ColumnPath]] = defaultdict(list)
        for unit, read in sorted(reads, key=lambda each: (bool(each[1].doubt), each[0].start, each[1].line)):
            path = read.origin.path
            key = (unit.start.file, str(path).lower())
            if key in seen:
                continue
            seen.add(key)
            if path == ROOT:
                yield from self._of_table(unit, read)
            elif path not in self.contract.columns:
                hint = words.did_you_mean(str(path), self.contract.paths)
                advice = f"stop reading it, or ask {self._producer} to add it to the contract"
                yield self._breach(unit, read, f"which the contract lacks{hint}", advice)
            else:
                yield from self._deprecations(unit, read)
                if read.how == "star" and not self._covers(path):
                    starred[unit, read.line].append(path)
                elif not self._covers(path):
                    advice = "stop reading it, or add it to the team's `columns` in the contract"
                    yield self._breach(unit, read, f"which the `columns` of {self._team} leave out", advice)
        for (unit, line), paths in starred.items():
            listed = words.listing([str(path) for path in paths])
            message = f"* reads {listed} of {self.contract.name}, which the `columns` of {self._team} leave out"
            advice = "name the columns that are needed, or add these to the team's `columns` in the contract"
            yield self._finding("break", unit, line, message, advice, paths[0] if len(paths) == 1 else None)

    def of_retired(self, reads: Reads) -> Iterator[Finding]:
        """Yields one finding for each file that reads the table, since a retired contract promises nothing."""
        first = {unit.start.file: (unit, read) for unit, read in reversed(reads) if read.origin.path == ROOT}
        for unit, read in first.values():
            message = f"this reads {self.contract.name}, whose contract is retired"
            yield self._finding("break", unit, read.line, message, f"ask {self._producer} what replaces it")

    def _breach(self, unit: Unit, read: Read, why: str, advice: str) -> Finding:
        path = read.origin.path
        if read.doubt:
            message = f"this may read {self.contract.name}.{path}, {why.partition(';')[0]}: {read.doubt}"
            return self._finding("unknown", unit, read.line, message, "name each column with its table", path)
        return self._finding("break", unit, read.line, f"this reads {self.contract.name}.{path}, {why}", advice, path)

    def _of_table(self, unit: Unit, read: Read) -> Iterator[Finding]:
        contract = self.contract
        if not self.entries:
            hint = words.did_you_mean(self._team, [each.team for each in contract.consumers])
            message = f"this reads {contract.name}, whose `consumers` do not list {self._team}{hint}"
            advice = f"ask {self._producer} to add the team's entry to the contract"
            yield self._finding("break", unit, read.line, message, advice)
        if contract.deprecated or contract.status == "deprecated":
            when = f" and may be removed from {contract.deprecated}" if contract.deprecated else ""
            advice = f"ask {self._producer} what replaces it"
            yield self._finding("warning", unit, read.line, f"{contract.name} is deprecated{when}", advice)

    def _deprecations(self, unit: Unit, read: Read) -> Iterator[Finding]:
        path = read.origin.path
        inside = [part for part in self.contract.columns if path in part.lineage[:-1]] if read.origin.has_parts else []
        for each in (*path.lineage, *inside):
            if (day := self.contract.columns[each].deprecated) and not read.doubt:
                message = f"{self.contract.name}.{each} is deprecated and may be removed from {day}"
                yield self._finding("warning", unit, read.line, message, "stop reading it before then", each)

    def _finding(
        self, level: Level, unit: Unit, line: int, message: str, advice: str, path: ColumnPath | None = None
    ) -> Finding:
        return Finding(
            level=level,
            place=unit.at(line),
            message=message,
            contract=self.contract.name,
            column=str(path) if path else None,
            affected=self.entries[:1] or (Consumer(team=self._team),),
            advice=advice,
        )

    def needed_entry(self, reads: Reads) -> str:
        """Returns the team's entry with the columns that the code reads, as an item of a YAML list."""
        read = {read.origin.path for _, read in reads}
        paths = [path for path in self.contract.columns if path in read and read.isdisjoint(path.lineage[:-1])]
        # `columns` cannot be empty, and without it the team would use them all.
        keys = [column.name for column in self.contract.schema if column.primary_key]
        kept = [name for each in self.entries for name in each.columns or ()]
        columns = [str(path) for path in paths] or (kept or keys or list(self.contract.types))[:1]
        datasets = tuple(dict.fromkeys(name for each in self.entries for name in each.datasets))
        first = self.entries[0] if self.entries else Consumer(team=self._team)
        entry = plain(replace(first, columns=tuple(columns), datasets=datasets))
        lines = [
            f"{key}: [{', '.join(scalar(item, in_flow=True) for item in value)}]"
            if isinstance(value, list)
            else f"{key}: {scalar(value)}"
            for key, value in entry.items()
        ]
        return "- " + "\n  ".join(lines)
