// Paging and sorting. The stored rows serve wherever they can, and the query runs again for the rest.
import { useMemo, useRef, useState } from "preact/hooks";
import type { Rows } from "../charts/chart.ts";
import { explain } from "../http.ts";
import { fetchRows, inOrder, type Order, type Page, type Source } from "./source.ts";

const PAGE_ROWS = 100;

interface View {
  offset: number;
  order?: Order;
  /** The offsets that led here, since a page of large rows is short. */
  trail: number[];
  fetched?: Page;
}

export function usePages({ rows, isCut, total }: Rows, source?: Source) {
  const skipped = source?.skipped ?? 0;
  const isWhole = !source || (!isCut && !skipped);
  const [view, setView] = useState<View>({ offset: skipped, trail: [] });
  const [{ isBusy, problem }, setStatus] = useState<{ isBusy?: boolean; problem?: string }>({});
  const latest = useRef<View>(view);
  const { offset, order, fetched } = view;

  const page = useMemo((): Page => {
    if (fetched) return { ...fetched, total: fetched.total ?? total };
    const sorted = inOrder(rows, order);
    const end = offset - skipped + PAGE_ROWS;
    const more = end < rows.length || (isCut && !isWhole);
    return { rows: sorted.slice(offset - skipped, end), more, total: isWhole ? rows.length : total };
  }, [rows, view]);

  async function go(next: View) {
    latest.current = next;
    const isStored = isWhole || (!next.order && next.offset >= skipped && next.offset < skipped + rows.length);
    setStatus({ isBusy: !isStored });
    try {
      const fetched = isStored ? undefined : await fetchRows(source!, next.offset, PAGE_ROWS, next.order);
      if (latest.current !== next) return;
      setView({ ...next, fetched });
      setStatus({});
    } catch (error) {
      if (latest.current === next) setStatus({ problem: explain(error) });
    }
  }

  const to = (offset: number, trail: number[] = []) => go({ offset, order, trail });
  const lastOffset = page.total && Math.floor((page.total - 1) / PAGE_ROWS) * PAGE_ROWS;
  const nextOffset = offset + page.rows.length;
  return {
    ...{ page, offset, order, isBusy, problem, isLive: !!fetched },
    first: offset > 0 && (() => to(0)),
    previous: offset > 0 && (() => to(view.trail.at(-1) ?? Math.max(offset - PAGE_ROWS, 0), view.trail.slice(0, -1))),
    next: page.more && (() => to(nextOffset, [...view.trail, offset])),
    last: page.more && !!page.total && (() => to(Math.max(lastOffset || 0, nextOffset))),
    sortBy: (column: number) =>
      go({
        offset: 0,
        trail: [],
        order: order?.column !== column ? { column, sign: 1 } : order.sign === 1 ? { column, sign: -1 } : undefined,
      }),
  };
}
