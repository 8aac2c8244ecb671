from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from ledger.fields import Text, new_id
from ledger.models import Project


class User(AbstractBaseUser):
    id = Text(primary_key=True, default=new_id)
    username = models.CharField(max_length=150, unique=True)
    email = models.EmailField(blank=True)
    role = Text()
    is_active = models.BooleanField(default=True)
    all_projects = models.BooleanField(default=True)
    projects = models.ManyToManyField(Project, blank=True, related_name="+")

    objects = BaseUserManager()

    USERNAME_FIELD = "username"
    EMAIL_FIELD = "email"


class Token(models.Model):
    id = Text(primary_key=True, default=new_id)
    name = Text()
    role = Text()
    project = models.ForeignKey(Project, on_delete=models.PROTECT, related_name="+")
    digest = Text()  # keyed, over the secret and the columns above; emptied on revocation
    created_at = Text()
    revoked_at = Text(null=True)
