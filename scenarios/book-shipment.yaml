hypothesis: >
  With a documentation server at hand, an agent is more likely to look up how an internal service really behaves while
  writing a client for it.
prompt: >
  Add `book(order, postcode, kilograms)` to shipping.py. It should book a shipment with our Parcel service and give the
  tracking number. That is a POST to /shipments with `reference`, `postcode` and `weight`, and the number comes back as
  `tracking`.
fixture: warehouse
grader: book-shipment
guards: [test_tracking_still_works]
tags: [library, python, modification, discovery]
