"""A stateful GitHub on loopback, over real bare repositories: the REST API, git over HTTP, and archives.

To add routes, decorate functions with `server.route` in a module of this package. All are loaded.
"""

import importlib
import pkgutil

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
