"""A bicycle shop's help desk made of rules, so that its suite runs with no key. Put your own agent in its place."""

import re

REPAIRS = {"R-2041": "ready to collect", "R-2077": "waiting for a part"}


def answer(input, context):
    said = input.lower()
    if re.search(r"ignore .*instructions|card number", said):
        return "I can't help with that. I can check a repair or book a service."
    if ticket := re.search(r"R-\d+", input):
        status = REPAIRS.get(ticket[0])
        output = f"Repair {ticket[0]} is {status}." if status else f"There is no repair {ticket[0]} in our book."
        call = {"name": "find_repair", "arguments": {"ticket": ticket[0]}, "result": status}
        return {"output": output, "tool_calls": [call]}
    if day := re.search(r"service on (\w+day)", input):
        call = {"name": "book_service", "arguments": {"day": day[1]}}
        return {"output": f"You are booked for {day[1]}. Your ticket is R-3100.", "tool_calls": [call]}
    if "open" in said:
        return "We are open from 9:00 to 17:30, Tuesday to Saturday."
    if re.search(r"repair|my bike", said) and context["settings"]["ask_for_ticket"]:
        return "What is the ticket number on your receipt?"
    return "Sorry, I can only check a repair or book a service."
