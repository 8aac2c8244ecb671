"""Options that both commands share."""

import argparse
import math
import os

from counterfoil_sdk.writer import UNNAMED_AGENT


def add_run_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", default=os.environ.get("COUNTERFOIL_RUN"), help="default: COUNTERFOIL_RUN")


def add_session_options(parser: argparse.ArgumentParser) -> None:
    add_run_option(parser)
    add = parser.add_argument
    add("--agent", default=UNNAMED_AGENT, help="the agent's name (default: the run's, or %(default)s)")
    add("--external-id", metavar="ID", help="the case, ticket or order in your own system")
    add("--subject", action="append", dest="subjects", metavar="SUBJECT", help="whom or what it concerns; repeatable")
    add("--initiator", metavar="WHO", help="who or what started the run")


def seconds(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("expected a number of seconds, zero or more")
    return value
