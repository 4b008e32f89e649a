import os

import pytest

each_number = pytest.mark.parametrize("number", range(int(os.environ["TEST_COUNT"])))


@pytest.fixture
def prices():
    return {f"item {n}": n for n in range(20)}


@each_number
def test_passing(prices, number):
    assert sum(price * number for price in prices.values()) == 190 * number


@each_number
def test_failing(prices, number):
    assert sum(price * number for price in prices.values()) < 0
