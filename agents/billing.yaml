run: agents.billing:Billing
# Declared so that `check` can catch a misspelt name in a case.
nodes: [identify, challenge, verified, disclose, no_account, outage, decline, hand_over, close]
tools: [lookup_account, book_callback]
