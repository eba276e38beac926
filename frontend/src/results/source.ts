// The query behind a result, which the server can run again; web/results.py has the other side.
import { useEffect, useState } from "preact/hooks";
import { explain, request } from "../http.ts";
import { type Cell, compare, parseExactly } from "../values.ts";

export interface Order {
  column: number;
  sign: 1 | -1;
}

export interface Page {
  rows: Cell[][];
  more: boolean;
  total?: number | null;
}

export interface Key {
  table: string;
  url: string;
  parts: number[];
}

export interface Source {
  chat: string;
  seq: number;
  /** How many rows come before the stored ones. */
  skipped: number;
  hasTables: boolean;
  /** Whether a chart of it can become a message. */
  canKeep: boolean;
}

const fetchExactly = async (url: string, body?: object) =>
  parseExactly((await request<{ output: string }>(url, body)).output);

/** The output of a query. A request that fails gives an `error`, as a query that fails does. */
export const fetchOutput = (url: string, body?: object) =>
  fetchExactly(url, body).catch((failure) => ({ error: explain(failure) }));

export const sortQuery = (order?: Order) => (order ? `sort=${order.column + 1}&desc=${+(order.sign < 0)}` : "");

export const inOrder = (rows: Cell[][], order?: Order) =>
  order ? rows.toSorted((a, b) => order.sign * compare(a[order.column], b[order.column])) : rows;

export function fetchRows({ chat, seq }: Source, offset: number, size: number, order?: Order): Promise<Page> {
  return fetchExactly(`${chat}/rows/${seq}?offset=${offset}&size=${size}&${sortQuery(order)}`);
}

/** A table is of use without its links, so a failure here is not shown. */
export function useKeys(source?: Source) {
  const [keys, setKeys] = useState<(Key | null)[]>();
  useEffect(() => {
    if (!source?.hasTables) return;
    request<{ keys: (Key | null)[] }>(`${source.chat}/keys/${source.seq}`).then(
      ({ keys }) => keys.some(Boolean) && setKeys(keys),
      () => {},
    );
  }, []);
  return keys;
}
