"""How many bytes of request bodies one gateway holds at once."""

from collections import Counter

TOTAL_BYTES = 256 * 2**20
USER_BYTES = 192 * 2**20


class BodyBudget:
    """A body may take half of what is left, in all and to its user. So large ones always leave room for smaller."""

    def __init__(self) -> None:
        self._total = 0
        self._by_user: Counter[str] = Counter()

    def resize(self, user: str, held: int, wanted: int) -> bool:
        """Change what one body holds, and say whether that fits. If it does not, nothing changes."""
        left = min(TOTAL_BYTES - self._total, USER_BYTES - self._by_user[user]) + held
        if wanted > held and wanted > left / 2:
            return False
        self._total += wanted - held
        self._by_user[user] += wanted - held
        if not self._by_user[user]:
            del self._by_user[user]
        return True
