hypothesis: >
  With the component guide, an agent is more likely to keep keyboard and screen-reader users oriented while building a
  component whose controls disappear.
prompt: |
  Our search pages need to show the active filters as tags, each with a little x. Add a TagList to this design-system
  package, used like this:

      <TagList tags={["Red", "Size 42"]} onRemove={(tag) => dropFilter(tag)} />
fixture: design-system
image: node:22-slim
setup: npm ci
grader:
  files: tag-list
  command: node_modules/.bin/vitest run --config .grader/vitest.config.mjs
tags: [library, typescript, from-scratch, accessibility]
