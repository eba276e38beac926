// A table may hold hundreds of links. Tab stops at the first, and the arrow keys lead to the others.

export function makeOneStop(table: Element) {
  table.querySelectorAll("a").forEach((link, index) => (link.tabIndex = index ? -1 : 0));
}

export function moveAmongLinks(event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  const from = event.target;
  if (!step || event.altKey || event.metaKey || !(from instanceof HTMLAnchorElement)) return;
  const column = /Up|Down/.test(event.key) ? `:nth-child(${from.closest("td")!.cellIndex + 1})` : "";
  const links = [...from.closest("tbody")!.querySelectorAll<HTMLElement>(`td${column} a`)];
  links[links.indexOf(from) + step]?.focus();
  event.preventDefault();
}
