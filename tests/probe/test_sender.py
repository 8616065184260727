import json
import socket
import time
from unittest import mock

import pytest

from tabmate_probe.auto.sender import Sender
from tests.probe.collector import Collector


def encode(spans, dropped):
    return json.dumps([spans, dropped]).encode()


@pytest.fixture
def sender():
    made = []

    def make(url, **options):
        made.append(Sender(f"{url}/v1/traces", encode, **options))
        return made[-1]

    yield make
    for one in made:
        one.close()


def test_a_batch_is_sent_again_with_no_later_one_and_no_sooner_than_the_gateway_asks(sender):
    with Collector(503) as gateway:
        sender(gateway.url).add("busy")
        refused, accepted = gateway.wait_for(2)
    assert accepted.json == [["busy"], 0]
    assert accepted.time - refused.time >= Collector.RETRY_AFTER


def test_spans_that_were_refused_or_found_no_room_are_counted_to_the_receiver(sender):
    with Collector(400) as gateway:
        spans = sender(gateway.url, capacity=2)
        for name in "abc":
            spans.add(name)
        assert [export.json for export in gateway.wait_for(2)] == [[["b", "c"], 1], [[], 3]]


def test_a_test_that_forbids_sockets_loses_no_span(sender):
    with Collector() as gateway:
        spans = sender(gateway.url)
        spans.add("forbidden")
        with mock.patch("socket.create_connection", side_effect=RuntimeError), mock.patch("socket.getaddrinfo"):
            spans.flush()
        assert gateway.wait_for(1)[0].json == [["forbidden"], 0]


def test_a_gateway_that_never_answers_is_given_up_before_the_timeout_of_one_export():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        spans = Sender(f"http://127.0.0.1:{silent.getsockname()[1]}/v1/traces", encode)
        spans.add("last")
        started = time.monotonic()
        spans.close()
        assert time.monotonic() - started < 9
