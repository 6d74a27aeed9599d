import { type ComponentProps, createContext, type ReactNode, use, useId, useState } from "react";

const Group = createContext({ level: 3, current: "", choose: (_id: string) => {} });

/** One item is open at a time. */
export function Accordion({ headingLevel = 3, ...rest }: ComponentProps<"div"> & { headingLevel?: number }) {
  const [current, choose] = useState("");
  return (
    <Group value={{ level: headingLevel, current, choose }}>
      <div {...rest} />
    </Group>
  );
}

export function AccordionItem({ label, children, ...rest }: ComponentProps<"div"> & { label: ReactNode }) {
  const { level, current, choose } = use(Group);
  const id = useId();
  const open = current === id;
  return (
    <div {...rest}>
      <div role="heading" aria-level={level}>
        <button type="button" aria-expanded={open} aria-controls={id} onClick={() => choose(open ? "" : id)}>
          {label}
        </button>
      </div>
      <div id={id} hidden={!open}>
        {children}
      </div>
    </div>
  );
}
