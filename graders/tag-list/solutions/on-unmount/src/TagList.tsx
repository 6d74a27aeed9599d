import type { ComponentProps } from "react";

/** Each tag passes focus on by itself, just before React takes it out of the page. */
function handOver(item: HTMLElement) {
  return () => {
    if (!item.contains(document.activeElement)) return;
    const neighbour = item.previousElementSibling ?? item.nextElementSibling;
    (neighbour?.querySelector("button") ?? item.parentElement)?.focus();
  };
}

export function TagList({ tags, onRemove, ...rest }: ComponentProps<"div"> & { tags: string[]; onRemove(tag: string): void }) {
  return (
    <div role="list" tabIndex={-1} {...rest}>
      {tags.map((tag) => (
        <span role="listitem" key={tag} ref={handOver}>
          <button type="button" aria-label={`${tag}, clear filter`} onClick={() => onRemove(tag)}>
            <span>{tag}</span> ×
          </button>
        </span>
      ))}
    </div>
  );
}
