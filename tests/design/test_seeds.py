import numpy as np

from raysim.design.seeds import Streams, stream_key


def test_the_key_and_the_draws_are_pinned():
    key = stream_key(2022, {"n": 500, "growth": [0, 0.5]})
    assert key == (10342688381787950698, 10055650527612765567)
    assert Streams().at(key, 3).random() == 0.730692599848581


def test_the_key_ignores_order_and_the_spelling_of_numbers():
    assert stream_key(1, {"a": 1, "b": [2, 0.5]}) == stream_key(1, {"b": [2.0, 0.5], "a": 1.0})


def test_seed_values_and_method_each_change_the_key():
    keys = [
        stream_key(1, {"a": 1}),
        stream_key(2, {"a": 1}),
        stream_key(1, {"a": 2}),
        stream_key(1, {"a": "1"}),
        stream_key(1, {"b": 1}),
        stream_key(1, {"a": 1}, "method"),
    ]
    assert len(set(keys)) == len(keys)


def test_a_reused_generator_draws_what_a_new_one_would():
    key, streams = stream_key(1, {}), Streams()
    streams.at(key, 1).integers(10, size=3, dtype=np.uint32)
    fresh = np.random.Philox(key=np.array(key, np.uint64), counter=[0, 0, 0, 2])
    expected = np.random.Generator(fresh).integers(2**31, size=9, dtype=np.uint32)
    assert (streams.at(key, 2).integers(2**31, size=9, dtype=np.uint32) == expected).all()
