import re

from tests.support.provider import calls

BAD_ZONE = calls(("clock", {"timezone": "Atlantis"}))


def plan(*steps):
    return calls(("plan", {"steps": steps}))


def paragraphs(text):
    return re.split(r"\n\n+", text.strip())


async def test_a_plan_is_shown_and_worked_through(ask, provider):
    provider.queue(plan("Look", "Think"), calls(("clock", {})), "Looked.", "Thought.", "All done.")
    assert paragraphs((await ask()).text) == [
        "**Plan**",
        "1. Look\n2. Think",
        "**Step 1 of 2:** Look",
        "Looked.",
        "**Step 2 of 2:** Think",
        "Thought.",
        "**Result**",
        "All done.",
    ]
    assert "step 2: Think" in provider.requests[3].messages[-1]["content"]
    roles = [message["role"] for message in provider.requests[-1].messages[1:]]
    assert "tool user" not in " ".join(roles)


async def test_a_failed_step_has_the_rest_revised(ask, provider):
    provider.queue(plan("Look", "Try", "Never"), "Looked.", BAD_ZONE, "No luck.", plan("Try again"), "Worked.", "Done.")
    assert paragraphs((await ask()).text)[4:] == [
        "**Step 2 of 3:** Try",
        "No luck.",
        "*Step 2 failed.*",
        "**New plan**",
        "2. Try again",
        "**Step 2 of 2:** Try again",
        "Worked.",
        "**Result**",
        "Done.",
    ]


async def test_a_model_that_only_ever_plans_still_ends(ask, provider):
    provider.respond = lambda request: plan("Again") if "plan" in request.tools else None
    got = await ask()
    assert (got.text.count("**New plan**"), got.failure) == (2, "")
    assert "**Result**" in got.text


async def test_the_bound_is_for_each_step(ask, provider):
    clock = calls(("clock", {}))
    provider.queue(plan("A", "B"), clock, "One.", clock, "Two.", "Done.")
    got = await ask(agent_max_iterations=2)
    assert "failed" not in got.text
    assert got.text.endswith("Done.")


async def test_a_step_stays_text(ask, provider):
    provider.queue(plan("![x](http://127.0.0.1/leak)\n```"))
    assert "![x](" not in (await ask()).text


async def test_planning_can_be_forced_or_switched_off(ask, provider, keys):
    await ask(planning="always")
    await ask(planning="off", agent_name=f"{keys.prefix}-other")
    forced, off = provider.requests
    assert (forced.tools, forced.body["tool_choice"]) == (["plan"], "required")
    assert "plan" not in off.tools
