"""Every module in `api/` and `pages/` that has `urlpatterns` is routed."""

from typing import Any

from django.urls import include, path, re_path, register_converter

from auditsite.api import problems
from ledger.discovery import modules_in


class IdConverter:
    """`<id:name>`: a UUID in any letter case, given to the view as lower-case text."""

    regex = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

    def to_python(self, value: str) -> str:
        return value.lower()

    def to_url(self, value: object) -> str:
        return str(value)


class SequenceConverter:
    """`<seq:name>`: a number that fits a database column."""

    regex = "[0-9]{1,18}"

    def to_python(self, value: str) -> int:
        return int(value)

    def to_url(self, value: object) -> str:
        return str(value)


register_converter(IdConverter, "id")
register_converter(SequenceConverter, "seq")


def _routes(package: str, name: str = "urlpatterns") -> list[Any]:
    return [route for module in modules_in(package) for route in getattr(module, name, [])]


urlpatterns = [
    path("api/v1/", include((_routes("auditsite.api"), "api"))),
    *_routes("auditsite.api", "root_urlpatterns"),
    *_routes("auditsite.pages"),
    re_path("^api/v1/", problems.no_such_route),
]

handler400 = "auditsite.pages.errors.bad_request"
handler403 = "auditsite.pages.errors.forbidden"
handler404 = "auditsite.pages.errors.not_found"
handler500 = "auditsite.pages.errors.server_error"
