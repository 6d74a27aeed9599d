run: agents.support:answer
settings: {ask_for_ticket: true}
tools: [find_repair, book_service]
