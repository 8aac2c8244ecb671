"""Benchmarks. `make bench` runs them all, `make bench ARGS=verify` one; `docs/performance.md` has the figures."""
