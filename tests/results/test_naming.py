import pytest

from loki.results import naming

RED = {
    "a": "tests.test_cart::test_total[eur]",
    "b": "tests.unit.test_tax.Rates::test_rate",
    "c": "web/cart.test.js::cart::adds up",
    "d": "shop/cart::TestShips",
}


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Fix the rounding. See test_total.", "a"),
        ("Make tests/unit/test_tax.py pass.", "b"),
        ("The tests in `test_cart.py` must be green", "a"),
        ("Make the tests in tests/ pass.", "ab"),
        ("Make cart.test.js pass, and TestShips too.", "cd"),
        ('Repair "adds up".', "c"),
        ("Done when all tests pass.", "abcd"),
        ("The cart adds up. Add a test to tests/test_cart.py.", ""),
        ("All tests that pass today must still pass.", ""),
        ("Leave test_total alone.", ""),
        ("See test_total_again. Make tests/test_other.py pass.", ""),
    ],
)
def test_which_red_tests_a_text_asks_for(text, asked):
    assert naming.asked_for(RED.values(), [text]) == sorted(RED[key] for key in asked)
