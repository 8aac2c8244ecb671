"""The OpenTelemetry receiver."""

from django.core.exceptions import ImproperlyConfigured

from auditsite.settings.services import env

try:
    COUNTERFOIL_OTLP_IDLE_SECONDS = float(env.str("COUNTERFOIL_OTLP_IDLE_SECONDS", "") or 300)
except ValueError:
    COUNTERFOIL_OTLP_IDLE_SECONDS = 0
if not 0 < COUNTERFOIL_OTLP_IDLE_SECONDS <= 365 * 86400:
    raise ImproperlyConfigured("COUNTERFOIL_OTLP_IDLE_SECONDS must be a number of seconds above 0, up to a year.")
