"""The remedy for associations that Hibernate loads for one row after another."""

from collections.abc import Sequence

from tabmate.analysis.remedies.loading import quoted
from tabmate.analysis.report import Remedy
from tabmate.analysis.row_loops import Path, RowLoop

_JOIN = "Load it with the query that fetches the rows: a fetch join, or an entity graph."
_BATCH = "Load it for many rows at once, with `@BatchSize` or `hibernate.default_batch_fetch_size`."
_WHY_NO_JOIN = {
    True: "The query is paged, so a fetch join or an entity graph on a collection could make Hibernate page in memory.",
    False: "A fetch join or an entity graph on several collections multiplies the rows, and fails for two lists.",
}


def diagnose(loops: Sequence[RowLoop]) -> tuple[Remedy, str, str]:
    """The remedy, the fact and the advice, for the loads that serve the rows of one result."""
    loops = sorted(loops, key=lambda loop: len(_path(loop)))
    first = loops[0]
    subject = ", ".join(dict.fromkeys(str(loop.step) for loop in loops if len(_path(loop)) == len(_path(first))))
    if not first.places:
        return Remedy(subject=subject), f"{first.step} is loaded for each row of one result.", _JOIN

    place = first.places[0]
    paths = [_path(loop) for loop in loops]
    collections = {_dotted(path[: at + 1]) for path in paths for at, step in enumerate(path) if step.many}
    can_join_all = len(collections) <= (0 if first.paged else 1)
    joined = [path for path in paths if can_join_all or not any(step.many for step in path)]
    batched = dict.fromkeys(_batched(path) for path in paths if path not in joined)
    changes = [_join(joined, first.repository)] if joined else []
    if batched:
        changes.append(f"@BatchSize(size = 50) on {', '.join(batched)}")
    remedy = Remedy(
        subject=subject, change=", and ".join(changes), file=place.file, line=place.line, function=place.function
    )
    query = f"{first.repository}, called" if first.repository else "the query"
    fact = f"{first.step} is loaded for each row of {query} at {place.file}:{place.line}."
    return remedy, fact, f"{_BATCH} {_WHY_NO_JOIN[first.paged]}" if batched else _JOIN


def _join(paths: list[Path], repository: str) -> str:
    names = list(dict.fromkeys(map(_dotted, paths)))
    if repository:
        return f"@EntityGraph(attributePaths = {{{quoted(names)}}}) on {repository}"
    return f"LEFT JOIN FETCH of {', '.join(names)}"


def _batched(path: Path) -> str:
    """Hibernate takes the annotation on a collection, but for a single entity only on its class."""
    return str(path[-1]) if path[-1].many else f"the class of {path[-1]}"


def _path(loop: RowLoop) -> Path:
    return loop.places[0].path if loop.places else ()


def _dotted(path: Path) -> str:
    return ".".join(step.name for step in path)
