"""Template tags. `{% load ui %}` gives all of them."""
