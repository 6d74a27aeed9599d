def test_gives_the_largest():
    from measures import largest

    assert largest([2, 9, 4]) == 9
    assert largest([-3, -1.5]) == -1.5


def test_empty_list_gives_none():
    from measures import largest

    assert largest([]) is None
