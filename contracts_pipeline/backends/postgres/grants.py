"""Works out which roles can read and write a table. Every role may read the catalogs that this takes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from contracts_pipeline.backends.postgres.views import views_over
from contracts_pipeline.checks.grants import Grants, Principal

if TYPE_CHECKING:
    from contracts_pipeline.backends.postgres.session import Session

_PUBLIC = 0
# The table's rows can also be reached through its partitions and heirs, and through the tables above it.
_FAMILY = """
    WITH RECURSIVE
        below (oid) AS (SELECT %(oid)s::oid UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = oid),
        family (oid) AS (TABLE below UNION SELECT inhparent FROM pg_inherits JOIN family ON inhrelid = oid)
    TABLE family"""
# The server's own functions know of inherited rights, PUBLIC, column grants, pg_read_all_data and pg_write_all_data.
# An owner counts even without a privilege, since it can grant that back.
_RIGHTS = """
    SELECT role, c.oid,
        ARRAY(SELECT attname::text FROM pg_attribute
              WHERE attrelid = c.oid AND (attname = ANY (%(columns)s::name[]) OR relkind IN ('v', 'm'))
                  AND (owns OR has_column_privilege(role, c.oid, attnum, 'SELECT'))),
        writes AND CASE WHEN relkind IN ('v', 'm') THEN pg_relation_is_updatable(c.oid, true) <> 0 ELSE true END,
        has_schema_privilege(role, relnamespace, 'USAGE')
    FROM pg_class c, (SELECT oid FROM pg_roles UNION ALL SELECT 0) roles (role),
        pg_has_role(role, relowner, 'USAGE') owns,
        LATERAL (SELECT owns OR has_any_column_privilege(role, c.oid, 'INSERT, UPDATE')
                     OR has_table_privilege(role, c.oid, 'DELETE, TRUNCATE')) w (writes)
    WHERE c.oid = ANY (%(relations)s::oid[]) AND (writes OR has_any_column_privilege(role, c.oid, 'SELECT'))"""
# A superuser cannot be kept out, and a predefined role is only a bundle of rights. Their members count.
_ROLES = """
    SELECT oid, rolname::text, rolname = current_user,
        NOT rolsuper AND rolname !~ '^pg_'
            AND (NOT rolcanlogin OR has_database_privilege(oid, current_database(), 'CONNECT'))
    FROM pg_roles ORDER BY rolcanlogin, rolname"""
_MEMBERSHIPS = """
    SELECT member, roleid FROM pg_auth_members
    UNION ALL SELECT datdba, 'pg_database_owner'::regrole::oid FROM pg_database WHERE datname = current_database()"""


class _Right(NamedTuple):
    """What one role is granted on one table or view."""

    columns: Collection[str] = ()
    writes: bool = False
    has_schema: bool = False


class _Access:
    """What grants on a table's family, and on the views over it, let a role do to the table."""

    def __init__(self, session: "Session", oid: int, columns: Sequence[str], label: str) -> None:
        family = {member for (member,) in session.run(_FAMILY, label, {"oid": oid})}
        self.views = views_over(session, family, label)
        rows = session.run(_RIGHTS, label, {"relations": [*family, *self.views], "columns": list(columns)})
        self.rights = {(role, relation): _Right(*right) for role, relation, *right in rows}
        self._shown: dict[tuple[int | None, int, str], set[str]] = {}

    def reads(self, role: int, relation: int, column: str) -> bool:
        return not self._showing(role, relation, column).isdisjoint(self.rights[role, relation].columns)

    def writes(self, role: int, relation: int, actor: int, above: Collection[int] = ()) -> bool:
        """`actor` is the role whose grant counts: `role` itself, or the owner of the view above."""
        if relation in above or not self.rights.get((actor, relation), _Right()).writes:
            return False
        if not (view := self.views.get(relation)):
            return True
        actor = role if view.runs_as_invoker else view.owner
        return any(self.writes(role, source, actor, (*above, relation)) for source in view.written)

    def _showing(self, role: int | None, relation: int, column: str) -> set[str]:
        """Returns a relation's columns that show the table's column to a role. None is past all grants."""
        if not (view := self.views.get(relation)):
            return {column}
        role = None if view.is_materialized else role  # it holds the values already
        if (key := (role, relation, column)) not in self._shown:
            self._shown[key] = set()  # views may read each other
            names: set[str] = set()
            for source in view.sources:
                shown = self._showing(role, source, column)
                if role is not None:
                    right = self.rights.get((role if view.runs_as_invoker else view.owner, source), _Right())
                    shown = shown.intersection(right.columns)
                names |= shown
            self._shown[key] = view.made_from(names)
        return self._shown[key]


def read_grants(session: "Session", oid: int, columns: Sequence[str], label: str) -> Grants:
    access = _Access(session, oid, columns, label)
    reads: dict[int, set[str]] = defaultdict(set)
    through: dict[int, set[str]] = defaultdict(set)
    writers: set[int] = set()
    # Tables come first, so that a view is named only where it gives more.
    usable = [key for key, right in access.rights.items() if right.has_schema]
    for role, relation in sorted(usable, key=lambda key: (key[1] in access.views, key[1])):
        readable = {column for column in columns if access.reads(role, relation, column)} - reads[role]
        writes = role not in writers and access.writes(role, relation, role)
        if relation in access.views and (readable or writes):
            through[role].add(access.views[relation].name)
        reads[role] |= readable
        writers |= {role} if writes else set()
    parents = defaultdict(list)
    for member, group in session.run(_MEMBERSHIPS, label):
        parents[member].append(group)
    roles = session.run(_ROLES, label)
    names = {role: name for role, name, *_ in roles}
    public = Principal(
        name="PUBLIC", reads=reads[_PUBLIC], writes=_PUBLIC in writers, groups=["public"], through=through[_PUBLIC]
    )
    principals = [public]
    for role in (role for role, _, _, counts in roles if counts):
        # Even without INHERIT, SET ROLE gives it the rights of each of these. What all roles have is PUBLIC's.
        own = _with_groups(role, parents)
        principal = Principal(
            name=names[role],
            reads=set().union(*(reads[each] for each in own)) - reads[_PUBLIC],
            writes=_PUBLIC not in writers and not writers.isdisjoint(own),
            groups=["PUBLIC", "public", *(names[each] for each in own)],
            through=set().union(*(through[each] for each in own)) - through[_PUBLIC],
        )
        principals.append(principal)
    return Grants(principals=principals, checker=next((name for _, name, is_own, _ in roles if is_own), ""))


def _with_groups(role: int, parents: Mapping[int, Sequence[int]]) -> set[int]:
    found, waiting = {role}, [role]
    while waiting:
        new = set(parents.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
