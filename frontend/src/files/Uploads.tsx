// Adding a file: the button, dropping it anywhere, and the list of those under way.
import { useEffect, useRef, useState } from "preact/hooks";
import { chat } from "../chat.ts";
import { useRedraw } from "../useRedraw.ts";
import { watchImportCards } from "./importCard.ts";
import { queue, type Upload } from "./queue.ts";

const KINDS = "CSV, TSV, JSON or Excel";

export function AttachButton() {
  const input = useRef<HTMLInputElement>(null);
  const take = () => {
    queue.add(input.current!.files!);
    input.current!.value = "";
  };
  const label = `Attach a ${KINDS} file`;
  return (
    <>
      <button
        class="agent-attach"
        type="button"
        aria-label={label}
        title={label}
        onClick={() => input.current!.click()}
      >
        <svg viewBox="0 0 24 24" aria-hidden="true">
          <path d="m20 11.5-8 8a5 5 0 0 1-7-7l8.5-8.5a3.3 3.3 0 0 1 4.7 4.7l-8.5 8.5a1.6 1.6 0 0 1-2.3-2.3l7.6-7.6" />
        </svg>
      </button>
      <input
        ref={input}
        type="file"
        accept=".csv,.tsv,.tab,.txt,.json,.jsonl,.ndjson,.xlsx,.xlsm,.xls"
        multiple
        hidden
        onChange={take}
      />
    </>
  );
}

/** Whether files are being dragged over the page. */
function useDrop() {
  const [depth, setDepth] = useState(0); // every element on the way is entered and left
  useEffect(() => {
    const on = (type: "dragenter" | "dragover" | "dragleave" | "drop", handle?: (data: DataTransfer) => void) =>
      document.addEventListener(type, (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        handle?.(event.dataTransfer);
      });
    on("dragenter", () => setDepth((depth) => depth + 1));
    on("dragleave", () => setDepth((depth) => Math.max(depth - 1, 0)));
    on("dragover");
    on("drop", ({ files }) => (setDepth(0), queue.add(files)));
  }, []);
  return depth > 0;
}

function UploadView({ upload }: { upload: Upload }) {
  const { file, state, share, problem } = upload;
  const isBusy = state === "Uploading" || state === "Reading";
  const status = isBusy ? `${state}…` : chat.log.open ? "Waiting for the step above" : "Waiting…";
  return (
    <li class={problem && "agent-problem"}>
      {!problem?.startsWith(file.name) && <strong>{file.name}</strong>}
      <span role={problem ? "alert" : "status"} key={!problem}>
        {problem ?? status}
      </span>
      {isBusy && <progress aria-label={`${state} ${file.name}`} value={share} />}
      <button
        class="agent-button"
        type="button"
        aria-label={`${problem ? "Dismiss" : "Cancel"} ${file.name}`}
        onClick={({ currentTarget }) => {
          currentTarget.form!.querySelector("textarea")!.focus();
          queue.remove(upload);
        }}
      >
        {problem ? "Dismiss" : "Cancel"}
      </button>
    </li>
  );
}

export function Uploads() {
  const redraw = useRedraw();
  const isOver = useDrop();
  useEffect(watchImportCards, []);
  queue.onChange = redraw;
  return (
    <>
      {isOver && <div class="agent-drop">Drop a {KINDS} file to make a table of it</div>}
      {queue.uploads.length > 0 && (
        <ul class="agent-uploads" aria-label="Files">
          {queue.uploads.map((upload) => (
            <UploadView key={upload.key} upload={upload} />
          ))}
        </ul>
      )}
    </>
  );
}
