import pytest

from bayesmdp.native.density import Density
from tests.inference.recipes import normal_mixture


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    """A cache folder that holds the compiled normal mixture, and is not the user's own."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAYESMDP_CACHE", str(folder))
        Density(normal_mixture([[0]]))
    return folder
