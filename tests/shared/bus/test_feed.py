"""A feed against a log in memory, with pub/sub as bad as it can be."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from redis.exceptions import ConnectionError

from tabmate.bus.client_scripts import LogPage
from tabmate.bus.feed import Feed
from tabmate.jobs.events import End, Error, Text

FATES = ["delivered", "dropped", "doubled", "overtaken", "read at once", "reconnected", "Redis fails"]


class Log:
    def __init__(self, *texts):
        self.events = [Text(text=text) for text in texts]
        self.failures, self.seconds_left = 0, 60

    def raw(self, number):
        return self.events[number - 1].model_dump_json().encode()

    async def read(self, id, start, count):
        if self.failures:
            self.failures -= 1
            raise ConnectionError
        numbers = range(start, min(start + count, len(self.events) + 1))
        return LogPage("", self.seconds_left, End() in self.events[-1:], [self.raw(number) for number in numbers])


async def next_batch(feed):
    """As a silence would bring it."""
    feed.check()
    feed.check()
    return await anext(feed)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(FATES), st.sampled_from([1, 1, 1, 3, 300])), max_size=12))
def test_whatever_pub_sub_does_each_event_comes_once_and_in_order(fates):
    async def follow():
        log, got = Log(), []
        feed = Feed("job", log.read, lambda _: None)
        for fate, count in fates:
            numbers = list(range(len(log.events) + 1, len(log.events) + count + 1))
            log.events += [Text(text=str(number % 3)) for number in numbers]
            log.failures += fate == "Redis fails"
            for number in {"dropped": [], "doubled": numbers * 2, "overtaken": numbers[::-1]}.get(fate, numbers):
                feed.deliver(number, log.raw(number))
            if fate == "reconnected":
                feed.check(missed=True)
            if fate in ("read at once", "reconnected", "overtaken"):
                got += await anext(feed)
                assert got == log.events[: feed.position]
        log.events.append(End())
        while not feed.ended:
            got += await next_batch(feed)
        assert got == log.events

    asyncio.run(follow())


async def test_a_reader_that_comes_back_starts_after_what_it_has():
    log = Log("a", "b", "c")
    feed = Feed("job", log.read, lambda _: None, after=2)
    assert (await anext(feed), feed.position) == ([Text(text="c")], 3)


async def test_a_log_that_no_longer_fits_what_was_read_is_an_error_and_not_other_text():
    log = Log("The", " cat")
    feed = Feed("job", log.read, lambda _: None)
    assert await next_batch(feed) == log.events

    log.events = Log("A", " dog", " barked").events
    error, end = await next_batch(feed)

    assert (type(error), error.status, end) == (Error, 503, End(reason="failed"))


async def test_a_job_that_no_worker_ends_is_given_up_after_its_deadline():
    log = Log()
    feed = Feed("job", log.read, lambda _: None)
    assert await next_batch(feed) == []

    log.seconds_left = -10
    error, _ = await next_batch(feed)

    assert error.status == 504


async def test_an_event_of_a_later_release_is_skipped_and_the_others_keep_their_numbers():
    feed = Feed("job", Log().read, lambda _: None)
    stored = [b'{"type":"text","text":"a"}', b'{"type":"hologram"}', b'{"type":"end","reason":"bored"}']
    for number, event in enumerate(stored, 1):
        feed.deliver(number, event)

    assert (await anext(feed), feed.numbers, feed.ended) == ([Text(text="a"), End()], [1, 3], True)
