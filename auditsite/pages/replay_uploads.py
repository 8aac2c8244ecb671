"""Uploading a signed run as a new session."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from auditsite.accounts.access import PageRequest, allow
from auditsite.accounts.roles import REVIEW
from auditsite.pages import slots
from auditsite.pages.private_uploads import PrivateUploadHandler
from auditsite.pages.replay_keys import ProjectForm
from ledger import inputs
from ledger.errors import Invalid, TooLarge
from verifier.replays import uploads
from verifier.tasks import verify

MAX_UPLOAD_BYTES = 512 << 20


class RunForm(ProjectForm):
    file = forms.FileField(
        label="Signed run",
        help_text=f"A JSON file with the run's manifest, ledger and evidence, up to {MAX_UPLOAD_BYTES >> 20} MiB.",
        widget=forms.FileInput({"accept": ".json,application/json"}),
    )
    agent_id = forms.CharField(label="Agent", help_text="The name that the session will be listed under.")

    def clean_agent_id(self) -> str:
        try:
            return inputs.header_text(self.cleaned_data["agent_id"], "agent_id")
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None

    def clean_file(self) -> uploads.Upload:
        try:
            upload = uploads.Upload.read(self.cleaned_data["file"])
        except Invalid as error:
            raise forms.ValidationError(f"{error.field}: {error}" if error.field else str(error)) from None
        if upload.parts != 1:
            raise forms.ValidationError("This file is one part of a run. Upload the whole run.")
        return upload


@csrf_exempt  # The check reads the upload, so it has to wait until the handler is in place.
@allow(REVIEW)
def upload(request: PageRequest) -> HttpResponse:
    declared = request.META.get("CONTENT_LENGTH") or "0"
    if not declared.isdecimal() or int(declared[:20]) > MAX_UPLOAD_BYTES:
        raise TooLarge("request_too_large", "This run is too large for the page. Send it to the API in parts.")
    request.upload_handlers = [PrivateUploadHandler(request)]
    return _upload(request)


@csrf_protect
def _upload(request: PageRequest) -> HttpResponse:
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = RunForm(request.principal, *sent)
    if not form.is_valid():
        return render(request, "replay/upload.html", {"form": form}, status=400 if sent else 200)
    project, fields = form.cleaned_data["project"], form.cleaned_data
    session = uploads.as_new_session(project.id, request.principal.id, fields["file"], fields["agent_id"])
    verify.request(session.id, project.id, request.principal, "seal")
    return redirect("session", session.id)


@slots.part("sessions.actions", roles=REVIEW)
def upload_link(request: PageRequest) -> slots.Part:
    return slots.Part("replay/upload_link.html")


urlpatterns = [
    path("replays/upload/", upload, name="replay-upload"),
]
