"""Which pages may file reports, and how many."""

from redis.asyncio import Redis
from regress import Regex

from tabmate.agent_folder.manifest import Manifest
from tabmate.agent_folder.page_rules import LOOPBACK, named_origins
from tabmate.errors import Forbidden, OverLimit
from tabmate.runtime.settings import Settings
from tabmate.stores.keys import Keys
from tabmate_gateway.access.origins import named_origin

BYTES_PER_MINUTE = 6 * 2**20  # for each sender
LEAST_BYTES = 2048  # that a report counts as


class PageAccess:
    def __init__(self, settings: Settings, manifest: Manifest, redis: Redis, keys: Keys) -> None:
        self._redis, self._keys = redis, keys
        self._listed = set(map(named_origin, settings.cors_origins))
        # A rule with no anchors names `app.test`, and neither `my-app.test` nor `app.test.example`.
        named = "|".join([LOOPBACK, *named_origins(manifest)])
        self._named = Regex(rf"(?:(?<![\w-])|(?=\.))(?:{named})(?:(?<=/)|(?=[:/]))")

    def require_own_page(self, origin: str | None) -> None:
        """A browser names the origin of every POST, so one without comes from a program."""
        if origin is None or self._listed & {origin, "*"} or self._named.find(f"{origin}/"):
            return
        raise Forbidden("This web page may not send reports: name it in the manifest's rules, or in CORS_ORIGINS.")

    async def spend(self, sender: str, size: int) -> None:
        """Count a report of this size, or raise OverLimit. This is apart from the user's own limits."""
        key = self._keys.usage(sender, "page")
        async with self._redis.pipeline() as pipe:
            pipe.incrby(key, max(size, LEAST_BYTES))
            pipe.expire(key, 60, nx=True)
            spent, _ = await pipe.execute()
        if spent > BYTES_PER_MINUTE:
            raise OverLimit("Pages have sent too many reports this minute.", retry_after=60)
