"""Signed reports and their evidence bundles.

A new kind of report is a function from a `Draft` to a `Content`, given to `issuing.issue` by a job's handler;
`session_report` is the example. `storage` serves what was issued, and deletes it on erasure.
"""

import warnings

# pyHanko names DSA when it is imported. We never use it, and the warning would be the first thing that the demo prints.
warnings.filterwarnings("ignore", "DSA is deprecated", module="pyhanko")
