"""The site's settings, in a temporary home. Set TEST_DATABASE_URL to run the database tests on PostgreSQL."""

import os
import tempfile

for name in [name for name in os.environ if name.startswith("COUNTERFOIL_") or name in ("DATABASE_URL", "REDIS_URL")]:
    del os.environ[name]
os.environ["COUNTERFOIL_HOME"] = tempfile.mkdtemp(prefix="counterfoil-tests-")
if os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]

from auditsite.settings import *  # noqa: E402, F403

os.environ.pop("DATABASE_URL", None)
CELERY_TASK_ALWAYS_EAGER = CELERY_TASK_EAGER_PROPAGATES = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", "django.contrib.auth.hashers.PBKDF2PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
