import { structuredPatch } from "diff";
import { useEffect, useState } from "preact/hooks";
import { explain, request } from "../http.ts";
import { Problem } from "../ui/Dialog.tsx";
import { dateAndTime } from "../values.ts";
import type { Editor, Saved } from "./editor.ts";

const SITTING_MS = 120_000;

interface Version {
  version: number;
  at: string;
  by: string;
  restored?: number;
  undo_to?: number;
}

/** Typing is saved every moment, so a sitting is listed once, by its last version. */
function sittings(versions: Version[]) {
  const isTyping = (version?: Version) => version?.by === "user" && !version.restored && version.version > 1;
  return versions.filter((version, index) => {
    const next = versions[index + 1];
    return !(isTyping(version) && isTyping(next) && Date.parse(next.at) - Date.parse(version.at) < SITTING_MS);
  });
}

function Difference({ api, from, to }: { api: string; from?: number; to: number }) {
  const [lines, setLines] = useState<string[]>();
  useEffect(() => {
    const text = async (version?: number) =>
      version ? (await request<Saved>(`${api}?version=${version}`)).content : "";
    Promise.all([text(from), text(to)]).then(
      ([before, after]) => {
        const patch = structuredPatch("", "", before, after, "", "", { context: 2, timeout: 500 });
        const found = patch?.hunks.flatMap((hunk) => [
          `Line ${hunk.newStart}`,
          ...hunk.lines.filter((line) => line[0] !== "\\"),
        ]);
        setLines(
          !found ? ["The two versions are too different to compare."] : found.length ? found : ["No difference."],
        );
      },
      () => setLines(["This version could not be loaded."]),
    );
  }, [from, to]);
  return (
    <pre class="agent-code agent-difference" tabIndex={0}>
      {lines?.map((line) => [line[0] === "+" ? <ins>{line}</ins> : line[0] === "-" ? <del>{line}</del> : line, "\n"])}
    </pre>
  );
}

export function Versions({ editor }: { editor: Editor }) {
  const [versions, setVersions] = useState<Version[]>([]);
  const [chosen, choose] = useState<number>();
  const latest = editor.saved!.version;
  const [problem, setProblem] = useState<string>();
  const load = () => {
    setProblem(undefined);
    request<{ versions: Version[] }>(`${editor.api}/versions`).then(
      (found) => setVersions(sittings(found.versions).reverse()),
      (error) => setProblem(explain(error)),
    );
  };
  useEffect(load, [latest]);
  if (problem) return <Problem text={`The versions could not be loaded. ${problem}`} retry={load} />;
  return (
    <ol class="agent-versions">
      {versions.map(({ version, at, by, restored, undo_to }, index) => (
        <li key={version}>
          <div class="agent-row">
            <button class="agent-link" aria-expanded={version === (chosen ?? latest)} onClick={() => choose(version)}>
              Version {version}
            </button>
            <span class="agent-muted">
              {by === "agent" ? "The agent" : "You"} · {dateAndTime(at)}
              {(restored ?? undo_to) && ` · back to version ${restored ?? undo_to}`}
            </span>
            {version !== latest && (
              <button
                class="agent-button"
                aria-label={`Restore version ${version}`}
                onClick={() => editor.restore(version)}
              >
                Restore
              </button>
            )}
          </div>
          {version === (chosen ?? latest) && (
            <Difference api={editor.api} from={versions[index + 1]?.version} to={version} />
          )}
        </li>
      ))}
    </ol>
  );
}
