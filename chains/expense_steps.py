"""The programmatic agents of expenses.yaml."""


def screen(claim):
    travel = any(word in claim["purpose"].lower() for word in ("train", "hotel", "flight"))
    return {
        "euros": claim["euros"],
        "category": "travel" if travel else "other",
        "needs_approval": claim["euros"] > (300 if travel else 100),
    }


def pay(claim):
    return {"status": "paid", "cents": round(claim["euros"] * 100)}


def decline(claim):
    return {"status": "declined", "letter": f"Your claim for {claim['euros']:.2f} euros was not approved."}
