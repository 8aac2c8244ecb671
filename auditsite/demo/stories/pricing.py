"""A wholesaler's agents: one answers requests for discounts, one reviews list prices overnight."""

from decimal import Decimal
from random import Random

from auditsite.demo.stories.story import Story, money

CUSTOMERS = (
    "Harbourline Foods",
    "Alder & Finch",
    "Norrland Timber",
    "Brightwater Clinics",
    "Kestrel Logistics",
    "Pemberton Hotels",
    "Marlow Garden Centres",
)
PRODUCTS = {
    "Pallet wrap, 500 mm": Decimal("14.80"),
    "Thermal labels, box of 12": Decimal("42.50"),
    "Double-wall cartons, pack of 20": Decimal("27.90"),
    "Insulated liners, pack of 50": Decimal("61.00"),
    "Paper tape, 36 rolls": Decimal("48.60"),
    "Edge protectors, pack of 100": Decimal("33.20"),
}
MAX_DISCOUNT, MIN_MARGIN = 15, 18


def discount(dice: Random, number: int) -> Story:
    customer, quote = CUSTOMERS[number % len(CUSTOMERS)], f"Q-{73120 + number * 13}"
    product, price = dice.choice(list(PRODUCTS.items()))
    units, asked = dice.randrange(200, 1_500, 50), dice.choice((6, 8, 10, 12, 18, 22))
    cost, net = money(price * Decimal("0.66")), money(price * (100 - asked) / 100)
    margin = round((net - cost) * 100 / net, 1)

    story = Story(
        "Pricing",
        "quote-assistant",
        f"Discount request from {customer}",
        quote,
        [f"account:{customer}", f"quote:{quote}"],
        "Sales desk",
        "Salesforce",
    )
    story.add(
        "query",
        "Read the quote",
        {"quote_id": quote},
        {
            "customer": customer,
            "product": product,
            "units": units,
            "list_price_gbp": price,
            "discount_asked_percent": asked,
        },
    )
    story.add(
        "query",
        "Look up the account's history",
        {"customer": customer, "months": 12},
        {"orders": dice.randrange(8, 60), "spend_gbp": dice.randrange(40_000, 300_000, 100), "late_payments": 0},
    )
    story.add(
        "tool_call",
        "Fetch the current unit cost",
        {"product": product},
        {"unit_cost_gbp": cost, "units_in_stock": units * 4},
    )
    story.add(
        "calculation",
        "Work out the margin",
        {"list_price_gbp": price, "discount_percent": asked, "unit_cost_gbp": cost},
        {"net_price_gbp": net, "margin_percent": margin, "order_value_gbp": net * units},
        f"At {asked}% off, each unit sells for £{net} against a cost of £{cost}.",
    )
    limits = {"maximum_discount_percent": MAX_DISCOUNT, "minimum_margin_percent": MIN_MARGIN}
    story.add(
        "validation",
        "Check the discount policy",
        limits,
        {"within_discount_limit": asked <= MAX_DISCOUNT, "above_margin_floor": margin >= MIN_MARGIN},
    )
    facts = {"discount_asked_percent": asked, "margin_percent": margin}
    if asked <= MAX_DISCOUNT:
        why = f"{asked}% is within my limit of {MAX_DISCOUNT}%, the margin is {margin}%, and the account pays on time."
        story.add("decision", "Decide the discount", facts, {"outcome": "Approved", "discount_percent": asked}, why)
        story.add("update", "Reprice the quote", {"quote_id": quote, "net_price_gbp": net}, {"status": "Ready to send"})
    else:
        why = f"{asked}% is above my limit of {MAX_DISCOUNT}% and leaves a {margin}% margin. A director must decide."
        story.add("decision", "Decide the discount", facts, {"outcome": "Referred"}, why)
        story.add(
            "escalation",
            "Ask the sales director",
            {"quote_id": quote, "suggested_discount_percent": MAX_DISCOUNT},
            {"approval_id": f"AP-{3300 + number}"},
        )
    return story


def price_review(dice: Random, number: int) -> Story:
    story = Story(
        "Pricing",
        "price-reviewer",
        "Weekly review of packaging prices",
        f"PR-{1180 + number}",
        ["catalogue:Packaging"],
        "Schedule",
        "Python client",
    )
    story.add("query", "List the products due for review", {"category": "Packaging"}, {"products": list(PRODUCTS)})
    for product, price in PRODUCTS.items():
        change = dice.choice((-3, 0, 1, 4, 5))
        story.add("tool_call", "Fetch the supplier's price", {"product": product}, {"cost_change_percent": change})
        facts = {"product": product, "list_price_gbp": price, "cost_change_percent": change}
        if abs(change) < 2:
            story.add(
                "decision",
                "Set the list price",
                facts,
                {"outcome": "Unchanged"},
                f"The cost of {product.lower()} moved by less than 2%, so the price stays.",
            )
            continue
        new = money(price * (100 + change) / 100)
        why = f"The cost {'rose' if change > 0 else 'fell'} by {abs(change)}%. Passing it on keeps the margin."
        story.add("decision", "Set the list price", facts, {"outcome": "Changed", "list_price_gbp": new}, why)
        story.add(
            "update", "Publish the price", {"product": product, "list_price_gbp": new}, {"effective": "Next Monday"}
        )
    story.add(
        "delete",
        "Remove an expired promotion",
        {"promotion_id": f"PROMO-{210 + number}"},
        {"removed": True},
        "Its end date has passed.",
    )
    return story
