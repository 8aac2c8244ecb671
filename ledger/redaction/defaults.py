"""What looks like a secret on every project. Patterns are RE2; a group named `secret` limits what is removed."""

KEYS = (
    "access key",
    "access tokens",
    "account key",
    "api key",
    "api keys",
    "authorization",
    "connection string",
    "cookie",
    "cookies",
    "credential",
    "credentials",
    "encryption key",
    "master key",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "passwords",
    "private key",
    "secret",
    "secret key",
    "secrets",
    "signing key",
    "subscription key",
    "token",
)
"""A key is secret if its last words are one of these, however they are joined: `OPENAI_API_KEY`, `x-api-key`."""

JOINED_ENDINGS = ("password", "apikey", "accesstoken", "authtoken", "clientsecret")
"""Unmistakable even with nothing to show where the word starts: `PGPASSWORD`."""

HARMLESS_KEYS = (
    *(f"{word} token" for word in ("page", "next", "continuation", "pagination", "progress", "idempotency")),
    *(f"{word} token" for word in ("bos", "eos", "pad", "unk", "stop", "first", "last", "per", "max", "output")),
    *(f"{word} authorization" for word in ("prior", "pre", "payment", "work")),
)
"""Cursors, model settings and business terms, which an officer may need to read."""

QUALIFIERS = ("value", "header", "confirm", "confirmation", "base", "b", "pem", "hex", "old", "new")
"""Last words that do not change what a key holds: `secret_value`, `password_confirmation`, `api_key_b64`."""

_PRIVATE_KEY = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"

TOKEN_SHAPES = {
    "Counterfoil tokens": r"\bcf_[0-9a-f]{32}_[\w-]{43}",
    "OpenAI and Anthropic keys": r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,}[\w-]*)",
    "AWS access key ids": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "Google keys and tokens": r"\bAIza[\w-]{35,}|\bya29\.[\w-]{20,}",
    "GitHub tokens": r"\bgh[pousr]_[A-Za-z0-9]{20,}|\bgithub_pat_\w{22,}",
    "GitLab tokens": r"\bglpat-[\w-]{20,}",
    "Slack tokens and webhooks": r"\b(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",
    "Stripe keys": r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "Hugging Face and npm tokens": r"\b(?:hf|npm)_[A-Za-z0-9]{30,}",
    "SendGrid keys": r"\bSG\.[\w-]{20,}\.[\w-]{20,}",
    "JSON Web Tokens": r"\beyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
    "Private keys in PEM form": (rf"-----BEGIN {_PRIVATE_KEY}(?:(?s:.*?)-----END {_PRIVATE_KEY}|[A-Za-z0-9+/=\s\\]*)"),
    "Bearer credentials": r"\b[Bb]earer +(?P<secret>[\w.~+/-]{20,}=*)",
    "Authorization headers": r"(?i)\bauthorization\W{0,2}:\W{0,3}(?:basic|bearer|token) +(?P<secret>[\w.~+/=-]+)",
    "Passwords in URLs": r"://[^\s/:@]*:(?P<secret>[^\s/@\x22]+)@",
}
