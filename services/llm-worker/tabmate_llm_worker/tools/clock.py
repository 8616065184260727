"""The time, anywhere."""

import re
from datetime import datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from tabmate.errors import BadInput

_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?")


def clock(timezone: Annotated[str, "Such as Europe/Paris."] = "") -> str:
    """Get the current time and date."""
    zone = _zone(timezone)
    now = datetime.now(zone).astimezone(zone)
    day, exactly = f"{now:%A}, {now.day} {now:%B %Y}", now.isoformat(timespec="seconds")
    return f"It is {now:%H:%M} ({now:%I:%M %p}) on {day} in {zone or now.tzname()} ({exactly})."


def _zone(typed: str) -> tzinfo | None:
    """Small models write a city or an offset as readily as a zone's name. None is this machine's own zone."""
    name = typed.strip().lower().replace(" ", "_")
    if name in ("", "local"):
        return None
    offset = _OFFSET.fullmatch(name)
    if offset:
        sign, hours, minutes = offset.groups(default="0")
        distance = timedelta(hours=int(hours), minutes=int(minutes))
        return fixed_zone(-distance if sign == "-" else distance)
    parts = re.split("[/,]", name)
    city = parts[-1] if "/" in name else parts[0]  # Japan/Tokyo, or Tokyo, Japan
    known = _zones().get(name) or _zones().get(city)
    if known:
        return ZoneInfo(known)
    raise BadInput(f"There is no time zone {typed[:60]}. Use an IANA name, such as America/New_York.")


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones(), reverse=True)
    return {name.lower().rpartition("/")[2]: name for name in names} | {name.lower(): name for name in names}
