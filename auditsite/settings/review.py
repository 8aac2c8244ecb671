"""When an open session counts as abandoned."""

from django.core.exceptions import ImproperlyConfigured

from auditsite.settings.services import env

try:
    COUNTERFOIL_ABANDONED_HOURS = float(env.str("COUNTERFOIL_ABANDONED_HOURS", "") or 24)
except ValueError:
    COUNTERFOIL_ABANDONED_HOURS = 0
if not 0 < COUNTERFOIL_ABANDONED_HOURS <= 365 * 24:
    raise ImproperlyConfigured("COUNTERFOIL_ABANDONED_HOURS must be a number of hours above 0, up to a year.")
