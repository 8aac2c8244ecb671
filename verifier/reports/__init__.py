"""Signed reports and their evidence bundles.

`document`, `rendering` and `signatures` need no Django: a `Document` becomes a PDF/A, which is then signed.
"""
