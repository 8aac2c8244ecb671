"""Signing in."""

from django.core.exceptions import ImproperlyConfigured

from auditsite.settings.services import env, outside

AUTH_USER_MODEL = "auditsite.User"
AUTHENTICATION_BACKENDS = ["auditsite.accounts.adapters.Backend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 7 * 24 * 3600
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"

ACCOUNT_ADAPTER = "auditsite.accounts.adapters.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"username"}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_PRESERVE_USERNAME_CASING = False
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_SESSION_REMEMBER = False
ACCOUNT_RATE_LIMITS = {"login": "60/m/ip", "login_failed": "20/m/ip,5/5m/key"}

MFA_ADAPTER = "auditsite.accounts.adapters.MFAAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "Counterfoil"
MFA_TOTP_TOLERANCE = 1

SOCIALACCOUNT_ADAPTER = "auditsite.accounts.adapters.SingleSignOnAdapter"
COUNTERFOIL_OIDC_TRUST_EMAIL = env.bool("COUNTERFOIL_OIDC_TRUST_EMAIL", False)
if _issuer := outside("COUNTERFOIL_OIDC_ISSUER"):
    if not outside("COUNTERFOIL_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("COUNTERFOIL_OIDC_ISSUER is set, so set COUNTERFOIL_OIDC_CLIENT_ID too.")
    _provider = {
        "provider_id": "sso",
        "name": env.str("COUNTERFOIL_OIDC_NAME", "single sign-on"),
        "client_id": outside("COUNTERFOIL_OIDC_CLIENT_ID"),
        "secret": outside("COUNTERFOIL_OIDC_CLIENT_SECRET"),
        "settings": {"server_url": _issuer, "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider]}}
