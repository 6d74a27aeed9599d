export function TagList({ tags, onRemove }: { tags: string[]; onRemove: (tag: string) => void }) {
  return (
    <div>
      {tags.map((tag) => (
        <div key={tag}>
          <span>{tag}</span>
          <button
            aria-label="Remove"
            onClick={(event) => {
              event.currentTarget.closest("div")?.parentElement?.querySelector("button")?.focus();
              onRemove(tag);
            }}
          >
            ×
          </button>
        </div>
      ))}
    </div>
  );
}
