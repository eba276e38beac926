import { pretty } from "../values.ts";

const PIECES =
  /('(?:[^']|'')*'|"[^"]*"|--.*|\b(?:select|from|where|group by|order by|having|limit|offset|(?:left |inner |cross )?join|on|using|as|and|or|not|in|is|null|like|between|case|when|then|else|end|with|union|all|distinct|desc|asc|over|partition by|exists)\b)/i;

const kind = (piece: string) => ({ "'": "agent-sql-text", '"': "", "-": "agent-muted" })[piece[0]] ?? "agent-sql-word";

export function Sql({ sql, params }: { sql: string; params?: object }) {
  const values = Object.entries(params ?? {}).map(([name, value]) => `:${name} = ${pretty(value)}\n`);
  return (
    <>
      <pre class="agent-code" tabIndex={sql.length > 400 ? 0 : undefined}>
        {sql.split(PIECES).map((piece, index) => (index % 2 ? <span class={kind(piece)}>{piece}</span> : piece))}
      </pre>
      {values.length > 0 && <pre class="agent-code">{values}</pre>}
    </>
  );
}
