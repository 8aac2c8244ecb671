"""The pages. Each module here is imported at start-up: its `urlpatterns` are routed and its `slots` are filled."""
