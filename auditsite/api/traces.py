"""OTLP over HTTP. It answers as that protocol says, in the request's encoding, and not with problems."""

import json
from typing import Any

from django.http import HttpResponse
from django.urls import re_path
from drf_spectacular.utils import extend_schema
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from rest_framework.request import Request

from auditsite.accounts.roles import WRITE
from auditsite.api.base import ApiView
from ledger.otlp import receiving, spans, wire

_REASONS_GIVEN = 5
_GRPC_CODES = {401: 16, 403: 7, 405: 12, 413: 8, 500: 13, 503: 14}
_INVALID_ARGUMENT = 3


@extend_schema(exclude=True)
class Traces(ApiView):
    roles = {"POST": WRITE}

    def post(self, request: Request) -> HttpResponse:
        sent = wire.read(self.content(), self._media_type(), request.headers.get("Content-Encoding", ""))
        rejected = receiving.receive(self.principal.own_project_id(), self.principal.id, spans.spans_in(sent)).rejected
        why = " ".join(f"[{count:,}] {reason}" for reason, count in rejected.most_common(_REASONS_GIVEN))
        if self._media_type() == wire.JSON:
            in_part = {"partialSuccess": {"rejectedSpans": str(rejected.total()), "errorMessage": why}}
            return HttpResponse(json.dumps(in_part if rejected else {}), wire.JSON)
        partial = _count_and_text(rejected.total(), why) if rejected else None
        return HttpResponse(ExportTraceServiceResponse(partial_success=partial).SerializeToString(), wire.PROTOBUF)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)

    def handle_exception(self, error: Exception) -> Any:
        """Turn the problem into a `google.rpc.Status`, which is what exporters log."""
        response: Any = super().handle_exception(error)
        code = _GRPC_CODES.get(response.status_code, _INVALID_ARGUMENT)
        message = json.loads(response.content)["detail"]
        if self._media_type() == wire.PROTOBUF:
            response.content = _count_and_text(code, message).SerializeToString()  # the same two fields on the wire
            response["Content-Type"] = wire.PROTOBUF
        else:
            response.content = json.dumps({"code": code, "message": message})
            response["Content-Type"] = wire.JSON
        return response

    def _media_type(self) -> str:
        return str(self.request.content_type).partition(";")[0].strip().lower()


def _count_and_text(count: int, text: str) -> ExportTracePartialSuccess:
    return ExportTracePartialSuccess(rejected_spans=count, error_message=text.encode(errors="replace").decode())


root_urlpatterns = [re_path(r"^v1/traces/?\Z", Traces.as_view(), name="traces")]
