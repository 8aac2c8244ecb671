"""The outermost layer: probes, and one log line and one measurement for each request."""

import logging
import time
import uuid
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve

from auditsite.operations import loglines, metrics

PROBES = frozenset(["/healthz", "/readyz", "/metrics"])
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])

logger = logging.getLogger("auditsite.requests")


class OperationsMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> Any:
        if request.path_info in PROBES:
            # They come by IP address over plain HTTP, so they skip the host check and the redirect to HTTPS.
            return resolve(request.path_info).func(request)
        request_id, started = uuid.uuid4().hex, time.perf_counter()
        token = loglines.request_id.set(request_id)
        try:
            response = self._get_response(request)
            response["X-Request-ID"] = request_id
            _observe(request, response.status_code, time.perf_counter() - started)
        finally:
            loglines.request_id.reset(token)
        return response


def _observe(request: HttpRequest, status: int, seconds: float) -> None:
    # The route's pattern, never the address: paths hold one-time secrets, and query strings hold searches.
    route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
    method = str(request.method) if request.method in _METHODS else "other"
    if settings.COUNTERFOIL_METRICS_TOKEN:
        metrics.count_request(method, route, status, seconds)
    level = logging.WARNING if status >= 500 else logging.INFO
    if logger.isEnabledFor(level):
        caller = getattr(getattr(request, "principal", None), "id", None)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1), "caller": caller}
        logger.log(level, "Answered a request.", extra={"fields": fields})
