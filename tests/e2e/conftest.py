import pytest

from e2e.shop import Shop


@pytest.fixture
def e2e_app(program):
    return program("tests/e2e/e2e_app")


@pytest.fixture
def shop(e2e_app, broker, tmp_path):
    return Shop(e2e_app, broker, tmp_path)
