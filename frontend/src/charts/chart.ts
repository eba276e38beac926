// What a chart is made from; builtin/charts/spec.py has the other side.
import type { Cell } from "../values.ts";

export type ChartType = "barX" | "barY" | "line" | "dot" | "areaY" | "waffleY" | "histogram";

/** Columns are given by position, since names may repeat. With no column for the value, rows are counted. */
export interface Spec {
  type: ChartType;
  x?: number;
  y?: number;
  color?: number;
  facet?: number;
  /** For a histogram: how many rows each row stands for. */
  weight?: number;
  title?: string;
  x_label?: string;
  y_label?: string;
}

export interface Rows {
  columns: string[];
  rows: Cell[][];
  isCut: boolean;
  total?: number | null;
}

export type Chart = Rows & { spec: Spec };

/** From the output of a query. */
export const rowsOf = (output: any): Rows => ({
  columns: output.columns,
  rows: output.rows ?? output._rows,
  isCut: output.truncated,
  total: output.total_rows,
});

export const chartOf = (output: any): Chart => ({ ...rowsOf(output), spec: output._chart });
