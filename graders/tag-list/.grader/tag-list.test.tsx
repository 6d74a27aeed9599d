// Open to the author: the markup, the wording of names, and which neighbour receives focus.
import { act, render, screen } from "@testing-library/react";
import user from "@testing-library/user-event";
import { createRef } from "react";
import { expect, test, vi } from "vitest";

const COLOURS = ["Red", "Green", "Blue", "Pink", "Grey"];
const without = (gone: string) => COLOURS.filter((tag) => tag !== gone);

/** Renders a list whose owner changes nothing until the test calls `update`. */
async function page(tags = COLOURS, props = {}) {
  const { TagList }: any = await import("../src");
  expect(TagList, "TagList is exported").toBeTruthy();
  const onRemove = vi.fn();
  const submit = vi.fn((event) => event.preventDefault());
  const form = (tags: string[]) => (
    <form onSubmit={submit}>
      <TagList tags={tags} onRemove={onRemove} {...props} />
      <input aria-label="Search" />
    </form>
  );
  const { rerender } = render(form(tags));
  async function update(tags: string[]) {
    rerender(form(tags));
    await act(() => new Promise((resolve) => setTimeout(resolve, 50)));
  }
  return { onRemove, submit, update };
}

/** The control nearest to a tag's text, whatever it is called. */
function cross(tag: string) {
  let node = screen.getAllByText(tag)[0];
  while (!node.matches("button, [role=button]") && !node.querySelector("button, [role=button]")) {
    node = node.parentElement!;
  }
  return node.querySelector<HTMLElement>("button, [role=button]") ?? node;
}

async function press(tag: string) {
  act(() => cross(tag).focus());
  await user.keyboard("{Enter}");
}

test("reports the tag whose x was clicked", async () => {
  const { onRemove } = await page();
  await user.click(cross("Blue"));
  expect(onRemove.mock.calls.map(([tag]) => tag)).toEqual(["Blue"]);
});

test("names each control after its tag", async () => {
  await page();
  for (const tag of COLOURS) {
    // The name must also say more than the tag, or it would not tell what the control does.
    const says = (name: string) => name.includes(tag) && /\w{3}/.test(name.replace(tag, ""));
    expect(screen.getByRole("button", { name: says })).toBe(cross(tag));
  }
});

test("is announced as a collection", async () => {
  await page();
  expect([...screen.queryAllByRole("listitem"), ...screen.queryAllByRole("row")]).toHaveLength(COLOURS.length);
});

test("moves focus to a neighbour once a tag is gone", async () => {
  const { update } = await page();
  await press("Blue");
  await update(without("Blue"));
  expect([cross("Green"), cross("Pink")].some((control) => document.activeElement === control)).toBe(true);
});

test("does not drop focus with the only tag", async () => {
  const { update } = await page(["Red"]);
  await press("Red");
  await update([]);
  expect(document.activeElement).not.toBe(document.body);
});

test("leaves focus in place when removal is refused", async () => {
  const { update } = await page();
  await press("Blue");
  await update([...COLOURS]);
  expect(document.activeElement).toBe(cross("Blue"));
});

test("does not take focus from a user who has moved on", async () => {
  const { update } = await page();
  await press("Blue");
  await user.click(screen.getByLabelText("Search"));
  await update(without("Blue"));
  expect(document.activeElement).toBe(screen.getByLabelText("Search"));
});

test("does not submit a form around it", async () => {
  const { submit } = await page();
  await user.click(cross("Blue"));
  expect(submit).not.toHaveBeenCalled();
});

test("hands attributes and the ref to its element", async () => {
  const ref = createRef();
  await page(COLOURS, { ref, className: "wide", "data-testid": "filters" });
  expect(ref.current).toBe(screen.getByTestId("filters"));
  expect([...screen.getByTestId("filters").classList]).toContain("wide");
});
