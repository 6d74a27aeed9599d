hypothesis: >
  With the handbook, an agent is more likely to move a call to another system out of the request and into durable
  background work while adding a notification.
prompt: Customers keep asking whether their order went through. Email them a confirmation, with the order number in the subject.
fixture: shop
grader: order-confirmation
guards: [test_checkout_does_not_wait_for_mail, test_a_refused_order_is_not_confirmed, test_carts_still_expire]
tags: [library, python, modification, architecture]
