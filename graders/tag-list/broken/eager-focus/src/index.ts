export { TagList } from "./TagList";
