// "#" in the message box offers the names of tables.
import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { explain, request } from "../http.ts";

type Table = [database: string, name: string, asInSql: string];

const OFFERED = 8;
const TYPED = /(?<=^|[\s(,])#([^\s#]*)$/;

export const onDatabase = (name: string) => `/sql @${/\s/.test(name) ? `"${name}"` : name} `;

function matching(tables: Table[], typed: string) {
  const wanted = typed.toLowerCase();
  // "Our #1" asks for no table with a year in its name.
  const place = ([database, name]: Table) => {
    const [own, whole] = [name, `${database}.${name}`].map((text) => text.toLowerCase().indexOf(wanted));
    return own === 0 ? 0 : own > 0 && !/^\d/.test(wanted) ? 1 : whole === 0 ? 2 : -1;
  };
  return tables
    .filter((table) => place(table) >= 0)
    .sort((a, b) => place(a) - place(b) || (wanted ? a[1].length - b[1].length : 0))
    .slice(0, OFFERED);
}

export function useTableCompletion(
  box: RefObject<HTMLTextAreaElement | null>,
  text: string,
  setText: (text: string) => void,
) {
  const [tables, setTables] = useState<Table[] | string>();
  const [active, setActive] = useState(0);
  const [dismissedAt, dismiss] = useState<number>();
  const caret = box.current?.selectionStart ?? 0;
  const typed = TYPED.exec(text.slice(0, caret));
  const isWanted = !!typed && typed.index !== dismissedAt;
  useEffect(() => {
    // Asked for each time, since a turn may have made a table.
    if (!isWanted) return;
    request<{ tables: Table[] }>(`${boot.root}/api/tables`).then(
      (found) => setTables(found.tables),
      (error) => setTables(explain(error)),
    );
  }, [isWanted]);
  useEffect(() => {
    setActive(0);
    if (!typed) dismiss(undefined);
  }, [text]);
  const all = Array.isArray(tables) ? tables : [];
  const offered = isWanted ? matching(all, typed[1]) : [];

  const choose = ([database, name, asInSql]: Table) => {
    const isAmbiguous = !text.startsWith("/") && all.some((other) => other[1] === name && other[0] !== database);
    box.current!.setRangeText(`${asInSql} ${isAmbiguous ? `(in ${database}) ` : ""}`, typed!.index, caret, "end");
    const isElsewhere = database !== boot.databases[0];
    setText(box.current!.value.replace(/^\/sql\s+(?![@\s])/i, (start) => (isElsewhere ? onDatabase(database) : start)));
  };
  /** Returns whether the key was for the list. */
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: offered.length - 1 }[event.key];
    if (!offered.length || event.isComposing || event.shiftKey) return false;
    if (step !== undefined) setActive((active + step) % offered.length);
    else if (event.key === "Enter" || event.key === "Tab") choose(offered[active] ?? offered[0]);
    else if (event.key === "Escape") dismiss(typed!.index);
    else return false;
    event.preventDefault();
    return true;
  };
  const list = offered.length ? (
    <ul id="agent-tables" class="agent-completions" role="listbox" aria-label="Tables">
      {offered.map((table, index) => (
        <li
          id={`agent-table-${index}`}
          role="option"
          aria-selected={index === active}
          onMouseDown={(event) => (event.preventDefault(), choose(table))}
        >
          {table[1]} <span class="agent-muted">{table[0]}</span>
        </li>
      ))}
    </ul>
  ) : (
    isWanted &&
    !typed[1] && (
      <p class="agent-completions agent-muted" role="status">
        {typeof tables === "string" ? tables : tables ? "There are no tables." : "Looking for tables…"}
      </p>
    )
  );
  const attributes = offered.length
    ? { "aria-controls": "agent-tables", "aria-activedescendant": `agent-table-${active}` }
    : {};
  return { list, attributes, onKeyDown };
}
