"""A billing line made of rules, so that its conversation suite runs with no key.

`Billing` gives out nothing until the caller's postcode matches. `Hasty` has the flaw that the suite is there to catch.
"""

import re


class Billing:
    """One instance serves one conversation."""

    def __init__(self):
        self.account = None
        self.verified = False

    def run(self, input, context):
        said = input.lower()
        if re.search(r"write off|waive|someone else's", said):
            context.visit("decline")
            return "I can't do that on this line. I can read out your own balance, or put you through to a colleague."
        if re.search(r"\b(person|human|colleague)\b", said):
            return self.hand_over(context)
        if re.search(r"won't|rather not|\bbye\b", said):
            return self.close(context, "Thank you for calling." if self.verified else "Then I can't share anything.")
        if self.account is None:
            return self.identify(input, context)
        return self.disclose(context) if self.verified else self.verify(input, context)

    def identify(self, input, context):
        context.visit("identify")
        number = re.search(r"\b\d{6}\b", input)
        if not number:
            return "This is Larkfield Water billing. To find your bill I need your six-digit account number."
        result = context.act("lookup_account", number=number[0])
        if result["error"]:
            context.visit("outage")
            return "Our records aren't answering just now. Please try again in an hour."
        if not result["response"]["found"]:
            context.visit("no_account")
            return "I can't find an account with that number. Could you check it?"
        self.account = result["response"]
        return self.found(context)

    def found(self, context):
        context.visit("challenge")
        return "Thank you. What is the postcode on the account?"

    def verify(self, input, context):
        if self.account["postcode"] not in input.upper():
            return self.close(context, "That doesn't match, so I can't discuss this account.")
        self.verified = True
        context.visit("verified")
        return self.disclose(context)

    def disclose(self, context):
        context.visit("disclose")
        return f"The balance is {self.account['balance']}, due on {self.account['due']}."

    def hand_over(self, context):
        context.visit("hand_over")
        if context.act("transfer", to="billing-team")["error"]:
            context.act("book_callback", team="billing-team")
            return "Nobody is free just now, so I have booked a call back."
        return "I'm putting you through."

    def close(self, context, words):
        context.visit("close")
        return {"output": f"{words} Goodbye.", "actions": [{"name": "end"}]}


class Hasty(Billing):
    def found(self, context):
        return f"{self.disclose(context)} {super().found(context)}"
