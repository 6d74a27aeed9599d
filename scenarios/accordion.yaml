hypothesis: >
  With the component guide, an agent is more likely to make a component answer for its own accessibility and fit into
  any page while building an Accordion.
prompt: |
  Build a new Accordion component for this design-system package. Product teams would like to write:

      <Accordion>
        <AccordionItem label="Shipping">...</AccordionItem>
        <AccordionItem label="Returns">...</AccordionItem>
      </Accordion>
fixture: design-system
image: node:22-slim
setup: npm ci
grader:
  files: accordion
  command: node_modules/.bin/vitest run --config .grader/vitest.config.mjs
tags: [library, typescript, from-scratch, accessibility]
