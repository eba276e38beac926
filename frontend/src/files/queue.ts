// Files on their way to a table: each is sent, read by the server, and then asked about in the conversation.
import { boot } from "../boot.ts";
import { chat } from "../chat.ts";
import { explain, Refusal, request } from "../http.ts";

export interface Upload {
  key: number;
  file: File;
  state: "Waiting" | "Uploading" | "Reading" | "Next" | "Failed";
  share?: number;
  problem?: string;
  transfer?: XMLHttpRequest;
}

const POLL_MS = 200;
let count = 0;
let last = Promise.resolve();

export const queue = {
  uploads: [] as Upload[],
  onChange: () => {},

  add(files: Iterable<File>) {
    for (const file of files) {
      const upload: Upload = { key: count++, file, state: "Waiting" };
      queue.uploads = [...queue.uploads.filter(({ state }) => state !== "Failed"), upload];
      last = last.then(() => take(upload));
    }
    queue.onChange();
  },

  remove(upload: Upload) {
    queue.uploads = queue.uploads.filter((other) => other !== upload);
    upload.transfer?.abort();
    queue.onChange();
  },
};

function update(upload: Upload, changes: Partial<Upload>) {
  Object.assign(upload, changes);
  queue.onChange();
}

async function take(upload: Upload) {
  const isWanted = () => queue.uploads.includes(upload);
  const until = async (isMet: () => boolean) => {
    while (isWanted() && !isMet()) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  };
  const query = new URLSearchParams({ name: upload.file.name, size: `${upload.file.size}` });
  try {
    await request(`${boot.root}/api/uploads/check?${query}`);
    await chat.begin();
    const id = isWanted() && (await send(upload, `${chat.url}/upload?${query}`));
    update(upload, { state: "Next", share: undefined });
    await until(() => !chat.log.open); // a new message would take the place of a question that is waiting
    if (!isWanted()) return;
    const head = chat.log.head;
    await request(`${chat.url}/import`, { upload: id });
    chat.follow();
    await until(() => chat.log.head > head + 1);
    queue.remove(upload);
  } catch (error) {
    update(upload, { state: "Failed", problem: explain(error) });
  }
}

/** Resolves to the upload's id. Unlike fetch, this tells how much has been sent. */
function send(upload: Upload, url: string) {
  const transfer = new XMLHttpRequest();
  const latest = () =>
    JSON.parse(/.*^(?:data: )?(\{[^\n]*\})$/ms.exec(transfer.responseText.slice(-4000))?.[1] ?? "{}");
  update(upload, { state: "Uploading", share: 0, transfer });
  return new Promise<string>((resolve, reject) => {
    transfer.upload.onprogress = ({ loaded, total }) => update(upload, { share: loaded / (total || 1) });
    transfer.onprogress = () => update(upload, { state: "Reading", share: latest().share ?? 1 });
    transfer.onerror = transfer.onabort = reject;
    transfer.onload = () => {
      const { upload: id, error, message } = latest();
      if (id) resolve(id);
      else reject(new Refusal({ error: error ?? message }, transfer.status));
    };
    transfer.open("POST", url);
    transfer.send(upload.file);
  });
}
