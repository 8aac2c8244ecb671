"""Imports."""

from django.core.exceptions import ImproperlyConfigured

from auditsite.settings.services import outside

COUNTERFOIL_WALRUS_AGGREGATOR = outside("COUNTERFOIL_WALRUS_AGGREGATOR")
if COUNTERFOIL_WALRUS_AGGREGATOR and not COUNTERFOIL_WALRUS_AGGREGATOR.startswith(("https://", "http://")):
    raise ImproperlyConfigured("COUNTERFOIL_WALRUS_AGGREGATOR must start with https:// or http://.")

DATA_UPLOAD_MAX_NUMBER_FILES = 500  # a TuskPoint folder arrives as one file for each checkpoint
