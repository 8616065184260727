from tabmate.analysis.memo import Memo

MEGABYTE = 2**20


def test_a_value_is_worked_out_once_and_the_keys_that_are_kept_stay_within_a_few_megabytes():
    asked = []
    memo = Memo(lambda key: asked.append(key) or key[0], lambda key: key[1])

    assert [memo["small", 1], memo["huge", 99 * MEGABYTE], memo["small", 1]] == ["small", "huge", "small"]
    assert len(asked) == 2
    for number in range(50):
        assert memo[number, MEGABYTE] == number
        assert sum(size for _, size in memo) <= 4 * MEGABYTE
