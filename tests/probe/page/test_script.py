import gzip
import subprocess
from pathlib import Path

import pytest

from tabmate_probe.page import page_script
from tests.support.waiting import eventually

SITE = Path(__file__).with_name("site")
ESBUILD = Path(__file__).parents[3] / "probe/node_modules/.bin/esbuild"
TAG = '<!doctype html><script src="/_tabmate/page.js" data-profile></script>'

in_browser = pytest.mark.browser


async def flush(tab):
    await tab.evaluate('window[Symbol.for("tabmate")].flush()')


async def click(tab, label):
    await tab.get_by_role("button", name=label).click()


def line_of(text, file="app.js"):
    return next(number for number, line in enumerate((SITE / file).read_text().split("\n"), 1) if text in line)


def test_the_script_is_under_15_kb():
    assert len(gzip.compress(page_script(read_page=True), 6)) < 15_000


@in_browser
async def test_each_act_is_reported_with_its_requests_and_the_line_of_its_fault(site, tab):
    uncaught = []
    tab.on("pageerror", lambda error: uncaught.append(error.name))
    await tab.goto(site.url)
    async with tab.expect_request_finished(lambda request: "/items/6" in request.url):
        await click(tab, "Load stock")
    await flush(tab)
    claimed = {claim.trace for report in site.reports for claim in report.traces}
    assert claimed == {*site.traces.values(), *(action.id for action in site.actions)}
    load, loop = site.action(""), site.action("Load stock")
    assert (load.kind, load.route, load.requests[0].served.trace) == ("load", "/", site.traces["/"])
    assert [call.address for call in loop.requests] == [f"{site.url}/api/items/{id}?token=" for id in range(1, 7)]
    assert {call.served.route for call in loop.requests} == {"/api/items/{id}"}
    assert len({call.values for call in loop.requests}) == 6
    assert [(frame.function, frame.file, frame.line) for frame in loop.stacks[loop.requests[-1].stack]] == [
        ("getJson", "/app.js", line_of("await fetch(path)")),
        ("loop", "/app.js", line_of("await getJson")),
    ]
    assert loop.scripts.keys() == {"inline", "/app.js"}

    await click(tab, "Sort")
    await eventually(lambda: any(action.label == "Sort" for action in site.actions))  # by itself, with no flush
    for label in ("Count", "Parse", "Cancel"):
        async with tab.expect_event("pageerror"):
            await click(tab, label)
    await flush(tab)
    freeze = site.action("Sort").freezes[0]
    assert freeze.duration >= 699
    assert (freeze.entered.function, freeze.entered.line) == ("freeze", line_of("freeze()"))
    assert (freeze.sampled[0].frame.function, freeze.sampled[0].frame.line) == ("spin", line_of("function spin"))
    (rejection,) = site.action("Count").errors
    assert (rejection.type, rejection.is_rejection) == ("TypeError", True)
    assert rejection.stack[0].line == line_of("response.missing")
    assert site.action("Parse").errors[0].message == """Unexpected token '<', "?" is not valid JSON"""
    cancelled = site.action("Cancel")
    assert ([call.outcome for call in cancelled.requests], cancelled.errors) == (["cancelled"], [])
    assert uncaught == ["TypeError", "SyntaxError", "AbortError"]  # the page hears of each, as it would with no script


@in_browser
async def test_samples_with_no_stack_go_to_the_last_function_that_was_seen_in_the_act(site, tab):
    # How many samples of a built-in have a stack is chance, so here one has in the first freeze, and none afterwards.
    await tab.add_init_script("""
        const stop = Profiler.prototype.stop;
        let hasOne = false;
        Profiler.prototype.stop = async function () {
            const trace = await stop.call(this);
            const isSpin = ({ stackId }) => trace.frames[trace.stacks[stackId]?.frameId]?.name === "spin";
            const kept = hasOne ? undefined : trace.samples.find(isSpin);
            hasOne ||= !!kept;
            const samples = trace.samples.map((one) => (one === kept ? one : { timestamp: one.timestamp }));
            return { ...trace, samples };
        };
    """)
    await tab.goto(site.url)
    for count in (1, 2):
        await click(tab, "Sort")
        await eventually(lambda count=count: sum(action.label == "Sort" for action in site.actions) == count)
    for freeze in (action.freezes[0] for action in site.actions if action.label == "Sort"):
        assert (freeze.sampled[0].frame.function, freeze.sampled[0].duration > freeze.duration / 2) == ("spin", True)


@in_browser
async def test_no_typed_value_query_value_or_text_of_the_page_is_sent(site, tab):
    site.files["/next/Quetzal%20Q"] = site.files["/next"]
    await tab.goto(f"{site.url}/?key=opensesame&bare-secret#access_token=t0ken")
    await tab.get_by_label("Your name").press_sequentially("Quetzal Q")
    await tab.get_by_label("Reason").select_option("Late")
    await tab.get_by_role("heading").click()
    await tab.keyboard.press("ArrowDown")
    await click(tab, "Find")
    async with tab.expect_request_finished(lambda request: "/items/" in request.url):
        await click(tab, "Send")
    await flush(tab)
    await click(tab, "Save")
    await tab.get_by_text("Saved").wait_for()
    await flush(tab)

    assert "quetzal" not in (await tab.evaluate("JSON.stringify(sessionStorage)")).lower()
    sent = b"".join(site.bodies).lower()
    for private in (b"quetzal", b"opensesame", b"bare-secret", b"t0ken", b"secret body", b"grinder", b"late", b"torn"):
        assert private not in sent
    assert site.action("Find").errors[0].message == f"No order for ? in {site.url}/?key="
    assert [(call.method, call.address) for call in site.action("Send").requests] == [
        ("POST", f"{site.url}/api/items/*")
    ]
    last = site.actions[-1]
    assert (last.kind, last.requests[0].method) == ("load", "POST")
    assert [(step.kind, step.label) for step in last.steps] == [
        ("page", f"{site.url}/?key="),
        ("type", "Your name"),
        ("type", "Reason"),
        ("click", "h1"),
        ("key", "ArrowDown"),
        ("click", "Find"),
        ("click", "Send"),
        ("submit", "Save"),
        ("page", f"{site.url}/next/*"),
    ]


@in_browser
async def test_a_loop_stays_with_its_click_when_the_next_comes_and_the_clock_is_stopped(site, tab):
    site.files["/app.js"] = site.files["/app.js"].replace(b"await getJson(", b"await fetch(")  # so it never pauses
    held = []
    await tab.route("**/items/3?*", lambda route: held.append(route))  # noqa: PLW0108
    await tab.clock.install(time=0)
    await tab.clock.pause_at(3600)
    await tab.goto(site.url)
    await click(tab, "Load stock")
    await eventually(lambda: held)
    await click(tab, "Find")
    await held[0].continue_()
    await eventually(lambda: "/api/items/6" in site.traces)
    await flush(tab)
    assert (len(site.action("Load stock").requests), site.action("Find").requests) == (6, [])
    assert site.action("Find").errors[0].type == "RangeError"
    assert await tab.evaluate("[...document.scripts].map((tag) => tag.src)") == [f"{site.url}/app.js"]


@in_browser
async def test_requests_to_one_path_say_what_differs_but_not_what_is_left_of_a_typed_value(site, tab):
    await tab.goto(site.url)
    await tab.get_by_label("Your name").fill("Quetzal")
    await tab.keyboard.press("Backspace")
    await click(tab, "Send")
    await tab.evaluate("""() => Promise.all(["Me", "Book", "Book"].map((name, id) => fetch(
        `/api/graph?page=1&id=${id}`, {method: "POST", body: JSON.stringify({query: `{${name}(id: ${id})}`})})))""")
    await flush(tab)
    me, book, other = (call for action in site.actions for call in action.requests if "/graph" in call.address)
    assert me.operation != book.operation == other.operation
    assert (me.unchanged, other.unchanged) == ("", "page")
    assert b"quetza" not in b"".join(site.bodies).lower()


@in_browser
async def test_a_typed_value_is_blanked_however_it_was_typed_or_is_written(site, tab):
    tab.on("dialog", lambda dialog: dialog.accept("Xochitl"))
    site.files["/app.js"] = b"""document.querySelector("#fail").onclick = () => {
        const notes = document.querySelector("textarea").value, name = prompt();
        fetch(`/api/${name}.json`);
        throw new Error(`${name} ${encodeURIComponent(notes)} ${JSON.stringify(notes)}`);
    }"""
    await tab.goto(site.url)
    await tab.get_by_label("Notes").fill("Two\nlines, typed")
    await click(tab, "Find")
    await flush(tab)
    find = site.action("Find")
    assert (find.errors[0].message, find.requests[0].address) == ('? ? "?"', f"{site.url}/api/*")

    async with tab.expect_request("**/api/a") as sent:
        await tab.evaluate("fetch('/api/a', {headers: new Map([['x-shop', 'kept']]).entries()})")
    assert (await sent.value).headers["x-shop"] == "kept"


@in_browser
async def test_a_fault_just_before_the_page_is_left_is_reported_with_its_line(site, tab):
    await tab.goto(site.url)
    await click(tab, "Leave")
    await tab.get_by_text("Saved").wait_for()
    await eventually(lambda: any(action.errors for action in site.actions))
    assert site.action("Leave").errors[0].stack[0].line == line_of("On the way out")


@in_browser
@pytest.mark.skipif(not ESBUILD.exists(), reason="`make lint` installs esbuild")
@pytest.mark.parametrize("map_option", ["--sourcemap", "--sourcemap=inline", None])
async def test_a_minified_script_gets_its_sources_lines_and_names_or_says_that_it_is_built(
    site, tab, tmp_path, map_option
):
    (tmp_path / "cart.ts").write_bytes((SITE / "cart.ts").read_bytes())
    build = [ESBUILD, "cart.ts", "--bundle", "--minify", "--outfile=assets/cart.js", *filter(None, [map_option])]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)  # noqa: ASYNC221
    site.files |= {f"/assets/{file.name}": file.read_bytes() for file in (tmp_path / "assets").iterdir()}
    site.files["/"] = f'{TAG}<button>Pay</button><script src="/assets/cart.js"></script>'.encode()
    await tab.goto(site.url)
    await click(tab, "Pay")
    await flush(tab)
    paid = site.action("Pay")
    thrown_at, slow = paid.errors[0].stack[0], paid.freezes[0].sampled[0].frame
    if not map_option:
        assert (thrown_at.file, thrown_at.line, thrown_at.is_built) == ("/assets/cart.js", 1, True)
        return
    assert (thrown_at.file, thrown_at.function, thrown_at.line) == ("cart.ts", "firstPrice", line_of("[0]", "cart.ts"))
    assert (slow.function, slow.line) == ("priceSlowly", line_of("function priceSlowly", "cart.ts"))


@in_browser
async def test_a_load_gives_its_paint_its_shift_and_what_broke_but_no_prefetch(site, tab):
    site.files["/"] = f"""{TAG}<link rel="prefetch" href="/later.js"><img src="/gone.png?size=large"><img src="">
        <link rel="stylesheet" href="/old.css">
        <div id="banner"></div><main style="height: 500px; background: url(/lost.png)">Some text</main>""".encode()
    await tab.goto(site.url)
    await tab.wait_for_function("performance.getEntriesByName('first-contentful-paint').length")
    await tab.evaluate("""() => new Promise((shifted) => {
        new PerformanceObserver(shifted).observe({type: "layout-shift"});
        banner.style.height = "300px";
    })""")
    await flush(tab)
    broken = {(one.element, one.address, one.status) for action in site.actions for one in action.broken}
    assert broken == {
        ("img", f"{site.url}/gone.png?size=", 404),
        ("css", f"{site.url}/lost.png", 404),
        ("link", f"{site.url}/old.css", 404),
    }
    assert site.actions[0].sees == ["freezes", "paints", "shifts"]
    assert [action.paint.element for action in site.actions if action.paint][-1] == "main"
    shift = [action.shift for action in site.actions if action.shift][-1]
    assert (shift.element, shift.score > 0.1) == ("main", True)


@in_browser
async def test_with_none_of_the_newer_features_it_reports_what_it_can_and_prints_nothing(site, tab):
    printed = []
    tab.on("console", lambda line: printed.append(line.text))
    tab.on("pageerror", lambda error: printed.append(error.name))
    await tab.add_init_script("""
        delete window.Profiler;
        delete PerformanceResourceTiming.prototype.serverTiming;
        delete PerformanceResourceTiming.prototype.responseStatus;
        Object.defineProperty(PerformanceObserver, "supportedEntryTypes", {value: ["navigation", "resource", "event"]});
        Object.defineProperty(window, "sessionStorage", {get() { throw new DOMException("Forbidden") }});
    """)
    await tab.goto(site.url)
    await click(tab, "Find")
    await click(tab, "Sort")
    await eventually(lambda: any(action.freezes for action in site.actions))
    await flush(tab)
    assert site.action("Find").errors[0].stack[0].line == line_of("No order for")
    assert printed == ["RangeError"]


@in_browser
async def test_read_page_sends_the_visible_text_and_the_selection_and_nothing_from_a_field(site, tab):
    site.files["/_tabmate/page.js"] = page_script(read_page=True)
    await tab.goto(site.url)
    await tab.get_by_label("Your name").fill("Quetzal")
    await tab.evaluate("getSelection().setBaseAndExtent(story.firstChild, 3, loop.firstChild, 4)")

    def selected():
        return [report.view for report in site.reports if report.view and report.view.selection]

    await eventually(selected)
    view = selected()[-1]
    form = "Owner\tSupport\nYour name Reason Save\n"
    assert view.title == "Ticket 7"
    assert view.text.replace(" \n", "\n").startswith(f"The grinder is loud\nIt began on Monday.\n{form}Load stock Sort")
    assert view.selection.replace(" \n", "\n") == f"began on Monday.\n{form}Load"

    await tab.goto(f"{site.url}/api/no-script")
    await eventually(lambda: any(report.view and not report.view.address for report in site.reports))
