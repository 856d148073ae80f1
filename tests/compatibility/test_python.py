from tests.compatibility.python_surface import RECORD, function_facts, surface


def test_all_that_was_released_is_still_there():
    assert sorted(set(RECORD.read_text().splitlines()) - surface()) == []


def test_only_a_compatible_change_keeps_every_fact():
    released = set(function_facts("f", lambda a, b=1: None))
    assert released <= set(function_facts("f", lambda a, b=1, c=2, *, d=3: None))
    for broken in (
        lambda a: None,
        lambda renamed, b=1: None,
        lambda a, b=2: None,
        lambda a, c=2, b=1: None,
        lambda a, *, b=1: None,
        lambda a, b=1, *, needed: None,
    ):
        assert not released <= set(function_facts("f", broken))
