"""An insurer's agent, which settles small household claims."""

from random import Random

from auditsite.demo.stories.story import Story

CLAIMANTS = (
    "Eleanor Voss",
    "Rafael Ortega",
    "Nadia Haddad",
    "George Ashby",
    "Zofia Kowalska",
    "Liam Donnelly",
    "Aiko Mori",
)
LOSSES = (
    ("Water damage", "A pipe under the kitchen sink burst overnight and soaked the floor.", "Plumber's report"),
    ("Storm damage", "High winds lifted tiles from the roof and rain came into the loft.", "Roofer's estimate"),
    ("Theft", "Two bicycles were taken from a locked shed.", "Police reference"),
    ("Accidental damage", "A bookcase fell and broke the television.", "Purchase receipt"),
)
EXCESS, MAX_AUTOMATIC, MAX_FRAUD_SCORE = 250, 5_000, 60


def claim(dice: Random, number: int) -> Story:
    name, case, policy = CLAIMANTS[number % len(CLAIMANTS)], f"CL-{55020 + number * 9}", f"HP-{904_100 + number * 53}"
    cause, account, evidence = dice.choice(LOSSES)
    claimed, fraud_score = dice.randrange(700, 6_400, 20), dice.choice((4, 9, 12, 17, 23, 74))
    payable = claimed - EXCESS

    story = Story(
        "Claims",
        "claims-handler",
        f"{cause} claim from {name}",
        case,
        [f"policy:{policy}", f"claim:{case}"],
        "Claims portal",
        "MCP gateway",
    )
    story.add(
        "query",
        "Read the claim",
        {"claim_id": case},
        {"claimant": name, "cause": cause, "claimed_gbp": claimed, "description": account},
    )
    story.add(
        "query",
        "Look up the policy",
        {"policy_id": policy},
        {"cover": "Buildings and contents", "in_force": True, "excess_gbp": EXCESS},
    )
    story.add(
        "validation",
        "Check cover and evidence",
        {"cause": cause, "evidence": ["Photographs", evidence]},
        {"covered": True, "exclusions_that_apply": []},
        f"{cause} is covered, and the {evidence.lower()} agrees with the claimant's account.",
    )
    story.add(
        "tool_call",
        "Score the risk of fraud",
        {"claim_id": case},
        {"fraud_score": fraud_score, "claims_in_three_years": 3 if fraud_score > MAX_FRAUD_SCORE else 0},
    )
    story.add(
        "calculation",
        "Work out the settlement",
        {"claimed_gbp": claimed, "excess_gbp": EXCESS},
        {"payable_gbp": payable},
    )
    facts = {"payable_gbp": payable, "fraud_score": fraud_score, "authority_gbp": MAX_AUTOMATIC}
    if fraud_score > MAX_FRAUD_SCORE or payable > MAX_AUTOMATIC:
        why = (
            f"A fourth claim in three years, with a fraud score of {fraud_score}, needs a person to look at it."
            if fraud_score > MAX_FRAUD_SCORE
            else f"The claim looks sound, but £{payable:,} is above the £{MAX_AUTOMATIC:,} that I may pay."
        )
        story.add("decision", "Decide the claim", facts, {"outcome": "Referred"}, why)
        story.add(
            "escalation", "Hand over to a loss adjuster", {"claim_id": case}, {"queue": "Household", "due_in_hours": 48}
        )
    else:
        why = f"The loss is covered, nothing suggests fraud, and £{payable:,} is within my authority."
        story.add("decision", "Decide the claim", facts, {"outcome": "Settled"}, why)
        story.add(
            "create",
            "Pay the claimant",
            {"claim_id": case, "amount_gbp": payable},
            {"payment_id": f"PAY-{661_200 + number}"},
        )
        story.add("update", "Close the claim", {"claim_id": case, "status": "Settled"}, {"claimant_notified": True})
    return story
