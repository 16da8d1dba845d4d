from uuid import uuid4

import pytest

from classifyd import Client
from tests.client.gateway import Gateway


@pytest.fixture
def client(service):
    with Client(service.url, key="") as client:
        yield client


@pytest.fixture
def name():
    return f"n{uuid4().hex[:12]}"


@pytest.fixture
def trained(client, penguins):
    return client.network(penguins.rpartition("/")[2])


@pytest.fixture
def gateway(service):
    with Gateway(service.url) as gateway:
        yield gateway
