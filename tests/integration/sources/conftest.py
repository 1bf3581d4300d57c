from tests.unit.gateway.sources.conftest import data_directory, serve

__all__ = ["data_directory", "serve"]
