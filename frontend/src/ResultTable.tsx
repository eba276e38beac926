import { useMemo, useState } from "preact/hooks";
import { type Cell, compare, formatter, isNumeric } from "./values";

const FIRST_ROWS = 100;
const PLACEHOLDER = /^<BLOB: \d+ bytes>$/;

export function ResultTable({ columns, rows }: { columns: string[]; rows: Cell[][] }) {
  const [order, setOrder] = useState<{ column: number; sign: 1 | -1 }>();
  const [limit, setLimit] = useState(FIRST_ROWS);
  const styles = useMemo(
    () =>
      columns.map((name, column) => {
        const cells = rows.map((row) => row[column]);
        return { format: formatter(name, cells), class: isNumeric(cells) ? "agent-number" : undefined };
      }),
    [rows],
  );
  const sorted = useMemo(
    () => (order ? [...rows].sort((a, b) => order.sign * compare(a[order.column], b[order.column])) : rows),
    [rows, order],
  );
  const cycle = (column: number) =>
    setOrder(order?.column !== column ? { column, sign: 1 } : order.sign === 1 ? { column, sign: -1 } : undefined);

  return (
    <div class="agent-table" tabIndex={0} role="region" aria-label="Query result">
      <table>
        <thead>
          <tr>
            {columns.map((name, column) => (
              <th
                class={styles[column].class}
                aria-sort={order?.column !== column ? undefined : order.sign === 1 ? "ascending" : "descending"}
              >
                <button onClick={() => cycle(column)}>{name}</button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, limit).map((row) => (
            <tr>
              {row.map((cell, column) => {
                const text = styles[column].format(cell);
                return (
                  <td class={styles[column].class} title={typeof cell === "number" ? String(cell) : undefined}>
                    {cell === null || PLACEHOLDER.test(text) ? (
                      <em>{text}</em>
                    ) : text.length > 40 ? (
                      <div tabIndex={text.length > 300 ? 0 : undefined}>{text}</div>
                    ) : (
                      text
                    )}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
      {!rows.length && <p>No rows.</p>}
      {rows.length > limit && (
        <p>
          <button class="agent-link" onClick={() => setLimit(rows.length)}>
            Show the other {(rows.length - limit).toLocaleString()} rows
          </button>
        </p>
      )}
    </div>
  );
}
