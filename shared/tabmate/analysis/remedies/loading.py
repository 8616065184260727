"""What a query should load with its rows, and how each ORM says that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from tabmate.analysis.row_loops import Annotation, Orm, Path, Place, RowLoop

_LOADABLE = ("relation", "field", "count", "exists")


@dataclass(frozen=True)
class Count:
    relation: str
    annotation: Annotation

    @property
    def name(self) -> str:
        return f"{self.annotation.lookup}_count"

    @property
    def argument(self) -> str:
        return f'{self.name}=Count("{self.annotation.lookup}", distinct=True)'


@dataclass(frozen=True)
class Loading:
    """All that the query at one place should load, so that its rows need no query of their own."""

    orm: Orm
    place: Place
    relations: tuple[Path, ...] = ()
    fields: tuple[Path, ...] = ()
    counts: tuple[Count, ...] = ()
    may_join: bool = True

    @property
    def joined(self) -> list[str]:
        """The arguments of Django's `select_related`."""
        return _lookups(path for path in self.relations if self._is_joined(path))

    @property
    def prefetched(self) -> list[str]:
        """The arguments of Django's `prefetch_related`."""
        return _lookups(path for path in self.relations if not self._is_joined(path))

    @property
    def undeferred(self) -> list[str]:
        return _lookups(self.fields)

    @property
    def options(self) -> list[str]:
        """The arguments of SQLAlchemy's `options`."""
        relations = [self._loaders(path) for path in _longest(self.relations)]
        fields = [[*self._loaders(path[:-1]), f"undefer({path[-1]})"] for path in self.fields]
        return [".".join(loaders) for loaders in relations + fields]

    def __str__(self) -> str:
        if self.orm == "sqlalchemy":
            return f"options({', '.join(self.options)})"
        if self.place.form == "prefetch_call":
            return f"prefetch_related_objects(…, {quoted(self.prefetched)})"
        order = self.counts[0].annotation.order if self.counts else ()
        calls = {
            "only": f"…, {quoted(self.undeferred)}" if self.fields and self.place.form != "defer" else "",
            "select_related": quoted(self.joined),
            "prefetch_related": quoted(self.prefetched),
            "annotate": ", ".join(count.argument for count in self.counts),
            "order_by": quoted(order),
        }
        chain = ".".join(f"{method}({arguments})" for method, arguments in calls.items() if arguments)
        removal = f"defer(…) without {quoted(self.undeferred)}" if self.fields and self.place.form == "defer" else ""
        return ", and ".join(filter(None, (removal, chain)))

    def _is_joined(self, path: Path) -> bool:
        return self.may_join and self.place.form != "prefetch_call" and not any(step.many for step in path)

    def _loaders(self, path: Path) -> list[str]:
        return [f"{'joinedload' if self.may_join and not step.many else 'selectinload'}({step})" for step in path]


def is_loadable(loop: RowLoop) -> bool:
    return loop.how in _LOADABLE


def loadings(loops: Sequence[RowLoop], *, annotate: bool = True) -> list[Loading]:
    """Each place at which these loads for one result can all be made, the best first."""
    paths = [{replace(place, path=()): place.path for place in reversed(loop.places)} for loop in loops]
    places = dict.fromkeys(replace(place, path=()) for loop in loops[:1] for place in loop.places)
    found = []
    for place in places:
        if all(place in path for path in paths):
            loading = _loading(place, [(loop, path[place]) for loop, path in zip(loops, paths, strict=True)], annotate)
            # Django undoes a deferral only where it was made.
            if loading.orm == "sqlalchemy" or not loading.fields or place.form in ("only", "defer"):
                found.append(loading)
    return found


def _loading(place: Place, loads: list[tuple[RowLoop, Path]], annotate: bool) -> Loading:
    relations, fields, counts = [], [], []
    for loop, path in loads:
        can_annotate = annotate and len(path) == 1 and place.form != "prefetch_call"
        if loop.how == "field":
            fields.append(path)
        elif loop.how == "count" and loop.annotation and can_annotate:
            counts.append(Count(path[0].name, loop.annotation))
        elif path:
            relations.append(path)  # `count()` and `exists()` use a prefetch too
    once = dict.fromkeys
    return Loading(loads[0][0].orm, place, tuple(once(relations)), tuple(once(fields)), tuple(once(counts)))


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _lookups(paths: Iterable[Path]) -> list[str]:
    return ["__".join(step.name for step in path) for path in _longest(paths)]


def _longest(paths: Iterable[Path]) -> list[Path]:
    """Without those that another begins with."""
    by_names = {tuple(step.name for step in path): path for path in paths}
    beginnings = {names[:length] for names in by_names for length in range(len(names))}
    return [path for names, path in by_names.items() if names not in beginnings]
