"""The HTTP API. A module's `urlpatterns` go under /api/v1/, its `root_urlpatterns` at the top."""
