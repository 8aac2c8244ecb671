"""What each feature adds to a session's report. Every module here is found by itself, and may define:

    ORDER = 50                                  # checks are 10, findings 20, the timeline 70, the log head 80
    def facts(examined) -> list[tuple[str, Text]]   # lines for page one
    def sections(examined) -> list[Section]         # empty when the feature does not apply

A report prints only what it verified, so these read `examined`, above all `examined.outcome.details`.
"""

import pkgutil
from importlib import import_module
from types import ModuleType


def modules() -> list[ModuleType]:
    found = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return sorted(found, key=lambda module: getattr(module, "ORDER", 50))
