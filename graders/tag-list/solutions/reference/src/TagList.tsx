import { type ComponentProps, useImperativeHandle, useLayoutEffect, useRef } from "react";

type Props = ComponentProps<"ul"> & { tags: string[]; onRemove: (tag: string) => void };

export function TagList({ tags, onRemove, ref, ...rest }: Props) {
  const list = useRef<HTMLUListElement>(null);
  const asked = useRef<{ tag: string; index: number }>(null);
  useImperativeHandle(ref, () => list.current!);

  useLayoutEffect(() => {
    if (!asked.current || tags.includes(asked.current.tag)) return;
    if (document.activeElement === document.body) {
      const buttons = list.current!.querySelectorAll("button");
      (buttons[Math.min(asked.current.index, buttons.length - 1)] ?? list.current).focus();
    }
    asked.current = null;
  }, [tags]);

  function remove(tag: string, index: number) {
    asked.current = { tag, index };
    onRemove(tag);
  }

  return (
    <ul tabIndex={-1} {...rest} ref={list}>
      {tags.map((tag, index) => (
        <li key={tag}>
          <span>{tag}</span>
          <button type="button" aria-label={`Remove ${tag}`} onClick={() => remove(tag, index)}>
            ×
          </button>
        </li>
      ))}
    </ul>
  );
}
