"""The figures at which a pattern in a trace becomes a finding. An agent folder may override each."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Milliseconds = Annotated[float, Field(ge=0, le=86_400_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=2)]
Bytes = Annotated[int, Field(ge=0)]


class Thresholds(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", frozen=True)

    # Below this, no share of a request is worth a word: one span is most of every fast request.
    noticeable_ms: Milliseconds = 100

    n_plus_one_count: Count = 5
    n_plus_one_ms: Milliseconds = 50

    duplicate_call_ms: Milliseconds = 10

    slow_query_ms: Milliseconds = 1000
    slow_query_share: Share = 0.3

    serial_calls_ms: Milliseconds = 100
    serial_calls_share: Share = 0.1

    bottleneck_share: Share = 0.3

    regression_ratio: Annotated[float, Field(gt=1)] = 2
    regression_runs: Annotated[int, Field(ge=1)] = 2

    slow_response_ms: Milliseconds = 1000
    large_payload_bytes: Bytes = 1_000_000
    uncompressed_bytes: Bytes = 20_000
    redirect_chain_count: Count = 2

    # What follows is stricter or keener than the figures above, and gives way to any that a folder has set.

    @property
    def long_loop_count(self) -> int:
        """From this many calls a loop is an N+1 even on a fast local database, or when they run at once."""
        return max(12, self.n_plus_one_count)

    @property
    def loops_must_take_time(self) -> bool:
        return "n_plus_one_ms" in self.model_fields_set

    @property
    def bottleneck_ms(self) -> float:
        """A finding that names no cause has to be larger to be worth an interruption."""
        return self._unless_set(300, "bottleneck_share")

    @property
    def ordinary_time_ms(self) -> float:
        """The same for time that has a harmless explanation."""
        return self._unless_set(1200, "bottleneck_share")

    @property
    def regression_ms(self) -> float:
        return self._unless_set(300, "regression_ratio", "regression_runs")

    def _unless_set(self, ms: float, *fields: str) -> float:
        return ms if self.model_fields_set.isdisjoint({"noticeable_ms", *fields}) else self.noticeable_ms
