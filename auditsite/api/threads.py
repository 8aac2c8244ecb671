"""Which sessions hold a thread. A thread can outlive many runs, and whoever checks it must find them all."""

from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response

from auditsite.accounts.roles import READ, WRITE
from auditsite.api import shapes
from auditsite.api.base import ApiView
from auditsite.api.shapes import describe
from ledger import inputs, projects
from ledger.models.capture import ThreadPart

_PART = shapes.obj("session", session=shapes.ID)


class Threads(ApiView):
    roles = {"GET": READ, "POST": WRITE}

    @describe(
        "list_thread_sessions",
        "List the sessions that were noted for a thread, in the order of noting",
        query={"thread": "The thread's name. Required.", **shapes.PAGING},
        answers={200: shapes.page_of(_PART)},
    )
    def get(self, request: Request) -> Response:
        parts = ThreadPart.objects.filter(thread=self._id_of(self.query("thread")))
        return self.listing(parts, ["id"], lambda page: [{"session": part.session} for part in page])

    @describe(
        "note_thread_session",
        "Note that a session holds part of a thread",
        body=shapes.obj("thread", "session", thread=shapes.NAME, session=shapes.ID),
        answers={201: _PART, 200: _PART},
    )
    def post(self, request: Request) -> Response:
        sent = self.fields("thread", "session")
        thread = self._id_of(sent.get("thread"))
        session = self.principal.session(inputs.identifier(sent.get("session"), "session"))
        _, created = ThreadPart.objects.get_or_create(thread=thread, session=session.id)
        return Response({"session": session.id}, status=201 if created else 200)

    def _id_of(self, name: object) -> str:
        return projects.foreign_id(self.principal.own_project_id(), f"thread:{inputs.header_text(name, 'thread')}")


urlpatterns = [path("threads/", Threads.as_view(), name="threads")]
