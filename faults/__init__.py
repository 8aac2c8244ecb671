"""`make faults`: real sites under load, killed at random, starved of disk and cut off from their store.

`plan` draws the faults, `setups` suffers them, `load` notes in a `journal` what was promised, `checks` holds the site
to it, and `trial` puts these together. `docs/faults.md` is the manual.
"""
