from django.apps import AppConfig

from ledger.discovery import modules_in


class VerifierConfig(AppConfig):
    name = "verifier"

    def ready(self) -> None:
        modules_in("verifier.tasks")
