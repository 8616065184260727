"""A simulated shop, whose every step takes a noisy time and now and then meets a pause."""

import random

import pytest

from tabmate.analysis.compare.suspects import Gap, find_suspects
from tabmate.analysis.formats import read
from tabmate.analysis.trace import Trace
from tests.support.trace_builders import encode, fetch, flatten, otlp, query, request, span

ITEMS = "SELECT * FROM items WHERE id = ?"


class Shop:
    """`web` calls three services, of which `orders` asks its database and calls two more."""

    def __init__(self, seed, own=None, gaps=None, queries=(ITEMS,), struck=1):
        self.random, self.own, self.gaps = random.Random(seed), own or {}, gaps or {}
        self.queries, self.struck = queries, struck

    def traces(self, count=40):
        traces = []
        for number in range(count):
            self.now, self.is_struck = 0, number >= count * (1 - self.struck)
            traces.append(traced(self.serve("web")))
        return traces

    def spend(self, ms, more=0):
        pause = 80 if self.random.random() < 0.005 else 0
        self.now += ms * self.random.lognormvariate(0, 0.3) + pause + more * self.is_struck

    def serve(self, service):
        start, children = self.now, []
        self.spend(5, self.own.get(service, 0))
        for statement in self.queries if service == "orders" else ():
            asked = self.now
            self.spend(3, self.own.get(statement, 0))
            children.append(query(statement, asked, self.now - asked, service=service))
        callees = {"web": ["users", "orders", "ads"], "orders": ["stock", "prices"]}.get(service, [])
        children += [self.call(service, callee) for callee in callees]
        return request(self.now - start, *children, name=f"GET /{service}", start=start, service=service)

    def call(self, caller, callee):
        start = self.now
        self.spend(2, self.gaps.get(caller, 0) + self.gaps.get(callee, 0) + self.gaps.get((caller, callee), 0))
        served = self.serve(callee)
        return fetch(f"http://{callee}/{callee}", start, self.now - start, served, service=caller)


def traced(root):
    return Trace(read(encode(otlp(flatten(root)))).spans)


def suspects_after(**change):
    return find_suspects(Shop(1).traces(), Shop(2, **change).traces())


def named(suspects):
    return [(suspect.service, suspect.operation) for suspect in suspects]


def test_noise_and_pauses_give_no_suspect():
    recordings = [Shop(seed).traces(count) for seed, count in enumerate([1, 2, 3, 5, 10, 20, 40, 80])]
    assert [find_suspects(before, after) for before in recordings for after in recordings] == [[]] * 64


def test_slow_code_is_blamed_and_not_the_services_that_wait_for_it():
    [suspect] = suspects_after(own={"stock": 30})
    assert (suspect.service, suspect.operation, suspect.gap) == ("stock", "GET /stock", None)
    assert suspect.added_ms == pytest.approx(30, abs=5)


def test_what_got_faster_is_no_suspect():
    assert find_suspects(Shop(1, own={"stock": 30}).traces(), Shop(2).traces()) == []


def test_a_slow_way_to_one_service_is_blamed_on_it():
    [suspect] = suspects_after(gaps={("orders", "prices"): 100})
    assert (suspect.service, suspect.gap) == ("prices", Gap(caller="orders", callee="prices"))


@pytest.mark.parametrize("service", ["web", "orders"])
def test_a_service_that_is_late_with_all_of_its_peers_is_blamed_for_every_gap(service):
    assert [suspect.service for suspect in suspects_after(gaps={service: 60})] == [service] * 3


def test_a_fault_that_begins_late_in_the_recording_is_found():
    assert named(suspects_after(own={"ads": 300}, struck=0.2)) == [("ads", "GET /ads")]


def test_the_larger_of_two_faults_comes_first():
    assert named(suspects_after(own={"ads": 20, ITEMS: 200})) == [("orders", ITEMS), ("ads", "GET /ads")]


def test_a_query_that_runs_more_often_is_a_suspect():
    [suspect] = suspects_after(queries=[ITEMS] * 20)
    assert (suspect.operation, suspect.calls_before, suspect.calls_after) == (ITEMS, 1, 20)


def test_a_new_query_is_named_itself():
    tags = "SELECT * FROM tags WHERE item = ?"
    [suspect] = suspects_after(queries=[ITEMS, *[tags] * 10])
    assert (suspect.service, suspect.operation, suspect.calls_before, suspect.calls_after) == ("orders", tags, 0, 10)


def test_a_rewritten_query_is_a_suspect_only_if_it_is_slower():
    rewritten = "SELECT name FROM items WHERE id = ?"
    before = Shop(1, own={ITEMS: 100}).traces()
    assert find_suspects(before, Shop(2, own={rewritten: 100}, queries=[rewritten]).traces()) == []
    [suspect] = find_suspects(before, Shop(2, own={rewritten: 400}, queries=[rewritten]).traces())
    assert (suspect.operation, suspect.added_ms) == (rewritten, pytest.approx(300, abs=10))


def test_a_span_around_old_work_is_no_suspect():
    assert find_suspects([traced(request(200))] * 20, [traced(request(200, span("render", 5, 190)))] * 20) == []


def test_another_mix_of_routes_is_no_suspect():
    def mix(quick, slow):
        one = traced(request(10, query(ITEMS, 1, 5), name="GET /item"))
        return [one] * quick + [traced(request(510, query(ITEMS, 1, 500), name="GET /report"))] * slow

    assert find_suspects(mix(50, 2), mix(5, 50)) == []


def test_calls_side_by_side_add_their_time_once():
    def fan_out(ms):
        return [traced(request(ms + 5, *(query(ITEMS, 1, ms) for _ in range(10))))] * 10

    assert [suspect.added_ms for suspect in find_suspects(fan_out(10), fan_out(110))] == [100]


def test_a_middleware_beside_a_slow_call_is_no_suspect():
    def proxied(ms):
        return [traced(request(ms + 5, span("filter", 1, ms + 2), query(ITEMS, 2, ms)))] * 10

    assert named(find_suspects(proxied(10), proxied(110))) == [("shop", ITEMS)]


def test_a_stream_that_stays_open_longer_is_no_suspect():
    def listened(ms):
        return [
            traced(request(ms, name="GET /live", tags={"http.response.header.content-type": "text/event-stream"}))
        ] * 10

    assert find_suspects(listened(1000), listened(60_000)) == []


def test_one_request_of_each_shows_only_a_large_change():
    assert find_suspects([traced(request(20))], [traced(request(90))]) == []
    assert named(find_suspects([traced(request(20))], [traced(request(900))])) == [("shop", "GET /orders")]
