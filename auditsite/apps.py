from django.apps import AppConfig
from django.core import checks


class AuditsiteConfig(AppConfig):
    name = "auditsite"

    def ready(self) -> None:
        import auditsite.celery  # noqa: F401 - jobs are sent through this app's broker
        from auditsite.accounts import accesslog  # noqa: F401 - it listens for sign-ins
        from auditsite.operations import belonging, safety

        checks.register(safety.check_settings)
        checks.register(belonging.check_services, deploy=True)
