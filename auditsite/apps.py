from django.apps import AppConfig


class AuditsiteConfig(AppConfig):
    name = "auditsite"

    def ready(self) -> None:
        import auditsite.celery  # noqa: F401 - jobs are sent through this app's broker
        from auditsite.accounts import accesslog  # noqa: F401 - it listens for sign-ins
