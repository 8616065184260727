"""How often `tabmate compare` puts the slowed service first, and how often it suspects one when nothing changed."""

from tabmate.analysis.compare.suspects import find_suspects
from tabmate.analysis.examining import collector_paused
from tests.support import delays

LEAST_RIGHT, SHUFFLES = 17, 18


def main() -> None:
    if not delays.FOLDER.is_dir():
        print(f"The Nezha recordings are not at {delays.FOLDER}, so there is nothing to measure.")
        return
    quiet = {name: delays.traces_in(name) for name in delays.quiet_recordings()}
    right = 0
    print(f"{'fault':16}{'slowed':32}first suspect")
    for case in delays.cases():
        suspects = find_suspects(quiet[case["before"]], delays.traces_in(case["after"]))
        first = f"{suspects[0].service}, +{suspects[0].added_ms:,.0f} ms" if suspects else "none"
        right += bool(suspects) and suspects[0].service == case["service"]
        print(f"{case['fault']:16}{case['service']:32}{first}")
    print(f"\nThe slowed service is first in {right} of {len(delays.cases())}")
    print(f"  at least {LEAST_RIGHT}: {'yes' if right >= LEAST_RIGHT else 'NO'}\n")

    for name, traces in quiet.items():
        with collector_paused():
            alarms = [bool(find_suspects(before, after)) for before, after in delays.halves(traces, SHUFFLES)]
        print(f"Halves of {name}: a suspect in {sum(alarms)} of {len(alarms)}")


if __name__ == "__main__":
    main()
