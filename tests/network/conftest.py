from tests.support.github.fixtures import github  # noqa: F401
