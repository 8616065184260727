import json
import random
from datetime import UTC, datetime

from tabmate.jobs.events import Approval, End, ProposedCall, Text
from tabmate_gateway.surfaces.sidebar import Sidebar
from tests.shared.markdown.extension import dangers, tokens

PIECES = ["```", "~~~", "\n", "\r", "![x](//a.test)", "<!--", "@startuml", "\u202e", "\u200b", "\u2028", "é", '"', "> "]


def test_the_user_sees_the_exact_arguments_whatever_they_and_the_text_before_them_hold():
    choose = random.Random(1).choices
    for _ in range(300):
        before, name, value = ("".join(choose(PIECES, k=8)) for _ in range(3))
        call = ProposedCall(tool="write_file", arguments={name: [value]})
        asked = Approval(state="asked", calls=[call], expires_at=datetime.now(UTC))

        markdown = Sidebar().markdown([Text(text=before), asked, End()])

        *_, fence = (token for token in tokens(markdown) if token.type == "fence")
        assert json.loads(fence.content) == {name: [value]}
        assert fence.content.replace("\n", "").isprintable()
        assert set(dangers(markdown)) <= {"json"}
