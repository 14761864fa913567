from faultbox.bundle.line_order import LineOrder, Turn


def test_lines_are_ordered_by_when_they_were_printed_whatever_the_clocks_and_the_delays():
    order, clocks = LineOrder(), [5000.0, 20.0]
    for node, log, data, printed, delay in [
        (0, "a", b"1\n2", 1, 0),
        (1, "b", b"1\n", 2, 0),
        (1, "b", b"2\n3\n", 4, 0),
        (0, "a", b"\n", 3, 2),
        (1, "c", b"no end of line", 6, 0),
        (1, "b", b"4\n", 7, 0),
    ]:
        order.hear(node, log, clocks[node] + printed, printed + delay)
        order.add(node, log, data)
    assert order.turns() == [Turn("a", 1), Turn("b", 1), Turn("a", 1), Turn("b", 3)]
