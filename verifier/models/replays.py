from django.db import models

from ledger.fields import Bytes, Text, new_id


class ReplayKey(models.Model):
    """A project's manifest or grant key. `verifier.replays.keyring` wraps and unwraps it."""

    id = Text(primary_key=True, default=new_id)
    project = Text(db_index=True)
    key_id = Text(null=True)  # the id that grants name; None for a manifest key
    wrapped = Bytes()
    registered_at = Text()
    retired_at = Text(null=True)
