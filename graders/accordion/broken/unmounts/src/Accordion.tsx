import { type ReactNode, useState } from "react";

export function Accordion({ children }: { children: ReactNode }) {
  return <div>{children}</div>;
}

export function AccordionItem({ label, children }: { label: string; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <div>
      <button aria-controls={label} onClick={() => setOpen(!open)}>
        <h3>{label}</h3>
      </button>
      {open && <div id={label}>{children}</div>}
    </div>
  );
}
