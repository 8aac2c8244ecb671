"""The OpenTelemetry receiver: an exporter's default batch of 512 spans, which must be stored within its 10 seconds."""

import json
import os
import time
from functools import partial

from bench.harness import BenchSite, best_of, temporary_site

BATCH = 512


def deliver(site: BenchSite, traces: int) -> None:
    from ledger.otlp import receiving, spans, wire

    values = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([{"content": "word " * 200}])}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
    ids = [os.urandom(16).hex() for _ in range(traces)]
    sent = [{"traceId": ids[n % traces], "spanId": f"{n + 1:016x}", "attributes": attributes} for n in range(BATCH)]
    request = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": sent}]}]}).encode()
    delivery = receiving.receive(site.project_id, site.submitter, spans.spans_in(wire.read(request, wire.JSON)))
    assert delivery.stored == BATCH


def main() -> None:
    with temporary_site() as site:
        for traces in (1, 64, BATCH):
            seconds = best_of(2, partial(deliver, site, traces), time.process_time)
            print(f"{BATCH} spans of 1 KB in {traces} new sessions: {seconds:.2f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
