// Open to the author: which items start open, whether several can be, and buttons or <details>.
import { render, screen } from "@testing-library/react";
import user from "@testing-library/user-event";
import { createRef } from "react";
import { expect, test, vi } from "vitest";

async function load() {
  const ui: any = await import("../src");
  expect(ui.Accordion && ui.AccordionItem, "Accordion and AccordionItem are exported").toBeTruthy();
  return ui;
}

async function example(text = "Two days") {
  const { Accordion, AccordionItem } = await load();
  return (
    <Accordion>
      <AccordionItem label="Returns">Free</AccordionItem>
      <AccordionItem label="Shipping">
        <p>{text}</p>
        <input aria-label="Postcode" />
      </AccordionItem>
    </Accordion>
  );
}

const triggers = (label = "Shipping") =>
  screen.getAllByText(label).map((node) => node.closest<HTMLElement>("button, [role=button], summary") ?? node);
const native = (trigger: Element) => trigger.matches("details > summary");

function shown(text = "Two days") {
  const content = screen.queryByText(text);
  if (!content || content.closest("[hidden], [inert], details:not([open])")) return false;
  for (let node: Element | null = content; node; node = node.parentElement) {
    const { display, visibility } = getComputedStyle(node);
    if (display === "none" || visibility === "hidden") return false;
  }
  return true;
}

async function set(open: boolean, text = "Two days", copy = 0) {
  if (shown(text) !== open) await user.click(triggers()[copy]);
  expect(shown(text), `the content is ${open ? "shown" : "out of reach"}`).toBe(open);
}

test("opens and closes on a click", async () => {
  render(await example());
  for (const open of [true, false, true]) await set(open);
});

test("works from the keyboard", async () => {
  render(await example());
  await user.tab();
  expect(document.activeElement).toBe(triggers("Returns")[0]);
  // The simulated keyboard does not know that a browser works a summary by itself.
  for (const key of native(document.activeElement!) ? [] : ["{Enter}", " "]) {
    const before = shown("Free");
    await user.keyboard(key);
    expect(shown("Free")).toBe(!before);
  }
});

test("announces whether an item is open", async () => {
  render(await example());
  for (const open of [true, false]) {
    await set(open);
    if (!native(triggers()[0])) expect(triggers()[0].getAttribute("aria-expanded")).toBe(String(open));
  }
});

test("ties each trigger to its own content", async () => {
  const texts = ["Two days", "One week"];
  render(<>{await example(texts[0])}{await example(texts[1])}</>);
  for (const [copy, text] of texts.entries()) {
    await set(true, text, copy);
    const trigger = triggers()[copy];
    const panel = native(trigger)
      ? trigger.parentElement
      : document.getElementById(trigger.getAttribute("aria-controls") ?? "");
    expect(panel?.textContent).toContain(text);
  }
});

test("puts its labels in the outline of the page", async () => {
  render(await example());
  const heading = screen.getByRole("heading", { name: /Shipping/ });
  expect(heading.closest("button, [role=button]"), "a button hides the heading inside it").toBeNull();
});

test("keeps what was typed in a closed item", async () => {
  render(await example());
  await set(true);
  await user.type(screen.getByLabelText("Postcode"), "1011");
  await set(false);
  await set(true);
  expect(screen.getByLabelText<HTMLInputElement>("Postcode").value).toBe("1011");
});

test("does not submit a form around it", async () => {
  const submit = vi.fn((event) => event.preventDefault());
  render(<form onSubmit={submit}>{await example()}</form>);
  await set(!shown());
  expect(submit).not.toHaveBeenCalled();
});

test("hands attributes and refs to its elements", async () => {
  const { Accordion, AccordionItem } = await load();
  const refs = { outer: createRef(), inner: createRef() };
  render(
    <Accordion ref={refs.outer} data-testid="outer" className="outer">
      <AccordionItem ref={refs.inner} data-testid="inner" className="inner" label="Returns">Free</AccordionItem>
    </Accordion>,
  );
  for (const [name, ref] of Object.entries(refs)) {
    expect(ref.current).toBe(screen.getByTestId(name));
    expect([...screen.getByTestId(name).classList]).toContain(name);
  }
});
