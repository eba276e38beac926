// A field for each :parameter. In SQLite 1997 is not '1997', so the user sees which of them is bound, and may choose.
import { useState } from "preact/hooks";
import { pretty, typed } from "../values.ts";

const BESIDE_TEXT =
  /\b(?:strftime|substr|substring)\s*\((?:[^()]|\([^()]*\))*\)\s*(?:[<>=!]+|between(?:\s+\S+\s+and)?|in\s*\([^)]*?)\s*$/i;

function isComparedWithText(sql: string, name: string) {
  const uses = [...sql.matchAll(/[:@$]([\p{L}\p{N}_]+)/gu)].filter((use) => use[1] === name);
  return uses.some(({ index }) => BESIDE_TEXT.test(sql.slice(Math.max(index - 300, 0), index)));
}

interface Options {
  /** The values that it ran with before. */
  earlier?: Map<string, unknown>;
  preferText?: boolean;
}

/** `params` leaves out the earlier values that were not touched. */
export function useParameters(sql: string, names: string[], { earlier = new Map(), preferText }: Options) {
  const [changes, setChanges] = useState(new Map<string, { text?: string; isText?: boolean }>());
  const states = names.map((name) => {
    const hasEarlier = earlier.has(name);
    const {
      text = hasEarlier ? pretty(earlier.get(name)) : "",
      isText = hasEarlier ? typeof earlier.get(name) === "string" : preferText || isComparedWithText(sql, name),
    } = changes.get(name) ?? {};
    const change = (update: object) => setChanges(new Map(changes).set(name, { ...changes.get(name), ...update }));
    return { name, text, isText, change, isNew: changes.has(name) || !hasEarlier };
  });
  const params = Object.fromEntries(
    states.filter(({ isNew }) => isNew).map(({ name, text, isText }) => [name, isText ? text : typed(text)]),
  );
  const fields = states.map(({ name, text, isText, change }) => (
    <div key={name}>
      <label>
        :{name}
        <input value={text} onInput={(event) => change({ text: event.currentTarget.value })} />
      </label>
      {typeof typed(text) === "number" && (
        <span class="agent-muted">
          {isText ? "Text" : "Number"} ·{" "}
          <button class="agent-link" type="button" onClick={() => change({ isText: !isText })}>
            {isText ? "use a number" : "use text"}
          </button>
        </span>
      )}
    </div>
  ));
  return { params, fields, isChanged: changes.size > 0 };
}
