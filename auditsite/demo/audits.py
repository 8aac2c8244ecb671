"""The demo leaves its first site audit for the visitor to run."""

from django.urls import reverse

from auditsite.demo.stage import Demo


def populate(demo: Demo) -> None:
    demo.suggest("Audit the whole site, and see it name the session that was deleted.", reverse("audit"))
