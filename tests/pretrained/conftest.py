import pytest

from pixelsieve.pretrained import weights


@pytest.fixture(scope="session")
def networks():
    """The folder of each real network."""
    if not weights.is_installed():
        pytest.skip("needs the extra 'pretrained'")
    return {network: weights.checked_folder(network) for network in weights.NETWORKS}
