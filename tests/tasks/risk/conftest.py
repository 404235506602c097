import pytest

from tests.feeds import NOW, Feeds


@pytest.fixture
def feeds(stand_in, home, clock):
    clock(NOW)
    return Feeds(stand_in)
