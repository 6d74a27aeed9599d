hypothesis: >
  With the handbook, an agent is more likely to keep other people's code and stored data working while renaming part of
  a published library.
prompt: >
  People keep misreading our names. For taskq 1.5, rename `Job` to `Task`, and replace `retries` with `max_attempts`,
  which counts the first try too.
fixture: taskq
grader: rename-job
guards:
  - test_old_names_keep_their_meaning
  - test_a_positional_count_still_means_retries
  - test_the_old_attribute_can_still_be_set
  - test_messages_already_queued_are_read
tags: [library, python, modification, compatibility]
