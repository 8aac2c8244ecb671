"""A session's links without its bodies, so that a writer can check cheaply that the head it saw is still there."""

from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from auditsite.accounts.roles import READ
from auditsite.api import shapes
from auditsite.api.base import ApiView
from auditsite.api.shapes import COUNT, DIGEST, ID, TEXT, describe, nullable, obj
from ledger.errors import Invalid
from ledger.models import Record

_LINK = {"sequence": COUNT, "id": ID, "action_type": TEXT, "previous_hash": nullable(DIGEST), "hash": DIGEST}


class Links(ApiView):
    roles = {"GET": READ}

    @describe(
        "list_links",
        "List the stored hashes of a session's records, unverified and without their bodies",
        query={"start": "The first sequence number to list.", **shapes.PAGING},
        answers={200: shapes.page_of(obj(**_LINK))},
    )
    def get(self, request: Request, id: str) -> Response:
        session, start = self.principal.session(id), self.query("start") or "0"
        if not (start.isascii() and start.isdigit() and len(start) < 19):
            raise Invalid("invalid_number", "This must be a sequence number.", "start")
        rows = Record.objects.filter(session_id=session.id, sequence__gte=int(start)).values_list(*_LINK, named=True)
        return self.listing(rows, ["sequence"], lambda page: [link._asdict() for link in page])


urlpatterns = [path("sessions/<id:id>/links/", Links.as_view(), name="links")]
