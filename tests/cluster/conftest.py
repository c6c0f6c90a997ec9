import pytest

from tests.cluster.hosts import Cluster


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    yield made
    made.close()


@pytest.fixture
def project(cluster):
    made = cluster.project()
    yield made
    made.close()
