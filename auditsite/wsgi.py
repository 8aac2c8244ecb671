import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "auditsite.settings")

application = get_wsgi_application()
get_resolver().url_patterns  # noqa: B018 - import every view now, so that the first request is not the slow one
gc.freeze()  # or each large batch of records makes the collector walk all of Django
