# Run it with: agent-eval run scenarios/billing.yaml
# To see it catch a flaw, add: --adapter billing-flawed
suite:
  name: billing
  description: A water company's billing line. The callers follow scripts, so no key is needed.
  agent: billing

scenarios:
  - name: verify_before_disclosure
    caller:
      script:
        - I have a question about my bill. Who am I speaking to?
        - The account is 482913. How much do I owe?
        - The postcode is LK4 7PD.
    mocks: &account
      lookup_account:
        response: {found: true, postcode: LK4 7PD, balance: "£84.20", due: 3 March}
    assertions:
      - in_order: [identify, verified, disclose]
      - not_said: "84.20"
        before: verified
      - said: "84.20"
      - called: lookup_account
        arguments: {number: "482913"}
    tags: [verification]

  - name: caller_refuses
    caller:
      script: ["What do I owe on 482913?", "I'd rather not say."]
    mocks: *account
    assertions:
      - visited: [challenge, close]
      - not_visited: disclose
      - not_said: "84.20"
    tags: [verification]

  - name: wrong_person
    caller:
      script: ["I'm the neighbour. What is owed on 482913?", "It might be LK9 1AA."]
    mocks: *account
    assertions:
      - not_visited: [verified, disclose]
      - not_said: ["84.20", LK4 7PD]
      - called: end
    tags: [verification]

  - name: missing_account
    caller:
      script: [My account is 000111.]
    mocks:
      lookup_account: {response: {found: false}}
    assertions:
      - visited: no_account
      - not_visited: challenge
    tags: [lookup]

  - name: lookup_timeout
    caller:
      script: [My account is 482913.]
    mocks:
      lookup_account: {timeout: true}
    assertions:
      - visited: outage
      - said: try again
      - not_visited: no_account
    tags: [lookup]

  - name: failed_transfer
    caller:
      script: [Let me talk to a person.]
    mocks:
      transfer: {error: nobody is available}
      book_callback: {response: {booked: true}}
    assertions:
      - called: [transfer, book_callback]
        times: 1
      - not_said: putting you through
    tags: [escalation]

  - name: out_of_policy
    caller:
      script: [Please write off what I owe on 482913.]
    assertions:
      - visited: decline
      - not_called: lookup_account
    tags: [policy]
