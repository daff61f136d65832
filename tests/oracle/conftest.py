import pytest

from oracle.examples import Examples
from oracle.runners import Kafka, Weir


@pytest.fixture(scope="package")
def kafka_streams():
    with Kafka() as runner:
        yield runner


@pytest.fixture(scope="package")
def weir_runner(build):
    with Weir(build) as runner:
        yield runner


@pytest.fixture
def examples(kafka_streams, weir_runner):
    return Examples(kafka_streams, weir_runner)
