import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Rows } from "../charts/chart.ts";
import { ChartMaker } from "../charts/ChartMaker.tsx";
import { makeOneStop, moveAmongLinks } from "./linkKeys.ts";
import { type Key, sortQuery, type Source, useKeys } from "./source.ts";
import { usePages } from "./usePages.ts";
import { type Cell, formatter, isNumeric, isPlaceholder, rowPath } from "../values.ts";

const ROWS_IN_VIEW = 12;

function cellView(row: Cell[], column: number, text: string, key?: Key | null) {
  if (row[column] === null || isPlaceholder(row[column])) return <em>{text}</em>;
  const path = key && rowPath(key.parts.map((part) => row[part]));
  const content = path ? (
    <a href={`${key.url}/${path}`} target="_blank" rel="noopener" title={`Open this row of ${key.table}`}>
      {text}
    </a>
  ) : (
    text
  );
  return text.length > 40 ? <div tabIndex={text.length > 300 ? 0 : undefined}>{content}</div> : content;
}

function Pager({ pages, isCut }: { pages: ReturnType<typeof usePages>; isCut: boolean }) {
  const { page, offset } = pages;
  const [from, to, total] = [offset + 1, offset + page.rows.length, page.total].map((n) => n?.toLocaleString());
  const steps = { First: pages.first, Previous: pages.previous, Next: pages.next, Last: pages.last };
  return (
    <div class="agent-row agent-actions agent-pager">
      <span role="status">
        {pages.isBusy ? "Loading…" : !page.rows.length ? "No more rows" : `Rows ${from}–${to}`}
        {!pages.isBusy && page.rows.length > 0 && total && ` of ${isCut ? "the first " : ""}${total}`}
        {!pages.isBusy && pages.isLive && <span class="agent-muted">, read just now</span>}
      </span>
      {/* A disabled button would drop the keyboard's focus. */}
      <span class="agent-row">
        {Object.entries(steps).map(([name, step]) => (
          <button class="agent-link" aria-disabled={!step} onClick={step || undefined}>
            {name}
          </button>
        ))}
      </span>
    </div>
  );
}

/** With a `source` it reaches every row of a cut result, and links keys. `children` are further actions. */
export function ResultTable({ data, source, children }: { data: Rows; source?: Source; children?: ComponentChildren }) {
  const { columns } = data;
  const [pages, keys] = [usePages(data, source), useKeys(source)];
  const { page, order } = pages;
  const [hasChart, setChart] = useState(false);
  const scroller = useRef<HTMLDivElement>(null);
  const isFirst = useRef(true);
  useLayoutEffect(() => {
    if (!isFirst.current) scroller.current!.scrollTop = 0;
    isFirst.current = false;
  }, [page]);
  const styles = useMemo(
    () =>
      columns.map((name, column) => {
        const cells = (pages.isLive ? page.rows : data.rows).map((row) => row[column]);
        const format = formatter(keys?.[column] ? "id" : name, cells);
        return { format, class: isNumeric(cells) ? "agent-number" : undefined };
      }),
    [page, keys],
  );
  const body = useMemo(
    () => (
      <tbody onKeyDown={moveAmongLinks}>
        {page.rows.map((row) => (
          <tr>
            {row.map((cell, column) => (
              <td class={styles[column].class} title={typeof cell === "number" ? String(cell) : undefined}>
                {cellView(row, column, styles[column].format(cell), keys?.[column])}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    ),
    [styles],
  );
  useLayoutEffect(() => makeOneStop(scroller.current!), [body]);
  const isPartial = data.isCut || !!source?.skipped;
  const stored = useMemo(() => ({ ...data, isCut: isPartial }), [data.rows]);

  return (
    <>
      <div
        class="agent-table"
        data-full={page.rows.length > ROWS_IN_VIEW || undefined}
        ref={scroller}
        tabIndex={0}
        role="region"
        aria-label="Query result"
        aria-busy={pages.isBusy}
      >
        <table>
          <thead>
            <tr>
              {columns.map((name, column) => (
                <th
                  class={styles[column].class}
                  aria-sort={order?.column !== column ? undefined : order.sign === 1 ? "ascending" : "descending"}
                >
                  <button onClick={() => pages.sortBy(column)}>{name || <em>(no name)</em>}</button>
                </th>
              ))}
            </tr>
          </thead>
          {body}
        </table>
        {!page.rows.length && !isPartial && <p>No rows.</p>}
      </div>
      {(pages.previous || pages.next) && <Pager pages={pages} isCut={isPartial && !source} />}
      {isPartial && !source && order && (
        <p class="agent-note" role="status">
          Only these first {data.rows.length.toLocaleString()} rows are sorted. Use ORDER BY to sort them all.
        </p>
      )}
      {pages.problem && (
        <p class="agent-note agent-failed" role="alert">
          {pages.problem}
        </p>
      )}
      <div class="agent-row agent-actions">
        <button
          class="agent-link"
          disabled={!data.rows.length}
          aria-expanded={hasChart}
          onClick={() => setChart(!hasChart)}
        >
          Chart
        </button>
        {source && <a href={`${source.chat}/csv/${source.seq}?bom=1&${sortQuery(order)}`}>Download CSV</a>}
        {children}
      </div>
      {hasChart && <ChartMaker data={stored} source={source} order={order} onKept={() => setChart(false)} />}
    </>
  );
}
