"""The figures at which a pattern in a trace becomes a finding, as an agent folder sets them. `kinds` declares each."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.alias_generators import to_camel

from tabmate.analysis.kinds import KINDS

if TYPE_CHECKING:

    class Thresholds(BaseModel):
        def __getattr__(self, name: str) -> float: ...

else:
    Thresholds = create_model(
        "Thresholds",
        __config__=ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", frozen=True),
        **{
            one.name: (one.unit, Field(one.default, description=one.reason))
            for kind in KINDS.values()
            for one in kind.thresholds
        },
    )
