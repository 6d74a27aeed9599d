import type { ComponentProps, ReactNode } from "react";

export function Accordion(props: ComponentProps<"section">) {
  return <section {...props} />;
}

/** The browser holds the state, and any number of items can be open. */
export function AccordionItem({ label, children, ...rest }: ComponentProps<"details"> & { label: ReactNode }) {
  return (
    <details {...rest}>
      <summary>
        <h3 style={{ display: "inline" }}>{label}</h3>
      </summary>
      {children}
    </details>
  );
}
