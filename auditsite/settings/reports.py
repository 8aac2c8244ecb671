"""The certificate that signs PDF reports. Without these the site makes its own."""

from auditsite.settings.services import outside

COUNTERFOIL_REPORT_CERTIFICATE = outside("COUNTERFOIL_REPORT_CERTIFICATE")
COUNTERFOIL_REPORT_KEY = outside("COUNTERFOIL_REPORT_KEY")
COUNTERFOIL_REPORT_KEY_PASSWORD = outside("COUNTERFOIL_REPORT_KEY_PASSWORD")
