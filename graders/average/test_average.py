def test_gives_the_average():
    from measures import average

    assert average([2, 4, 9]) == 5
    assert average([-1.5]) == -1.5


def test_empty_list_gives_none():
    from measures import average

    assert average([]) is None
