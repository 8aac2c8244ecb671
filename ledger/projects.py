"""Projects: the unit of access, and the namespace of other systems' ids."""

import uuid

from ledger import clock, database, inputs, sitelog
from ledger.errors import Conflict, NotFound
from ledger.models import Project

DEFAULT_NAME = "default"


def create(name: str, actor: str | None = None, *, is_default: bool = False) -> Project:
    name = inputs.header_text(name, "name")
    with sitelog.writing() as log:
        database.lock("projects")
        _require_free(name)
        project = Project.objects.create(name=name, is_default=is_default, created_at=clock.now())
        log.append("project", project=project.id, actor=actor, facts={"event": "created"}, body={"name": name})
    return project


def rename(project_id: str, name: str, actor: str | None) -> Project:
    """Evidence holds a project's id, so a new name breaks nothing."""
    name = inputs.header_text(name, "name")
    with sitelog.writing() as log:
        database.lock("projects")
        project = Project.objects.filter(id=project_id).first()
        if project is None:
            raise NotFound("not_found", "There is no such project.")
        if project.name != name:
            _require_free(name)
            project.name = name
            project.save()
            log.append("project", project=project.id, actor=actor, facts={"event": "renamed"}, body={"name": name})
    return project


def _require_free(name: str) -> None:
    if Project.objects.filter(name=name).exists():
        raise Conflict("name_taken", f"There is already a project named {name}.", "name")


def named(name: str, actor: str | None = None) -> Project:
    """The project with this name or id, created if there is none."""
    name = inputs.header_text(name, "project")
    return Project.objects.filter(id=name).first() or _get_or_create(name, actor, is_default=False)


def default() -> Project:
    return Project.objects.filter(is_default=True).first() or _get_or_create(DEFAULT_NAME, None, is_default=True)


def _get_or_create(name: str, actor: str | None, *, is_default: bool) -> Project:
    try:
        return Project.objects.filter(name=name).first() or create(name, actor, is_default=is_default)
    except Conflict:
        return Project.objects.get(name=name)


def foreign_id(project_id: str, name: str) -> str:
    """Our id for another system's: a UUIDv5 in the project's namespace."""
    return str(uuid.uuid5(uuid.UUID(project_id), name.encode(errors="backslashreplace").decode()))
