"""Settings, from the environment (`docs/settings.md`). Each module here adds its upper-case names.

Reading them touches no file, so that the offline commands work without a home folder.
"""

from ledger.discovery import modules_in

for _module in modules_in(__name__):
    globals().update({name: value for name, value in vars(_module).items() if name.isupper()})
