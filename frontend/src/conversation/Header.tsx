// The conversation's title, and what can be done with it as a whole.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { boot } from "../boot.ts";
import { chat } from "../chat.ts";
import { Dialog, DialogForm, RenameDialog } from "../ui/Dialog.tsx";
import { request } from "../http.ts";
import { Menu } from "../ui/Menu.tsx";
import { Share } from "../ui/Share.tsx";
import { describeUsage } from "../usage.ts";

function retitle(title: string) {
  chat.title = title;
  chat.tellOtherTabs(title);
  chat.onChange();
}

async function remove() {
  await request(`${chat.url}/delete`, {});
  chat.tellOtherTabs();
  location.replace(boot.root);
}

function Total() {
  const total = chat.usage?.total;
  return total?.calls ? <p class="agent-muted">In all: {describeUsage(total)}</p> : null;
}

function Actions() {
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const onClose = () => setDialog(undefined);
  return (
    <>
      <Share api={chat.url} what="conversation" />
      <Menu label="More actions">
        <button onClick={() => setDialog("rename")}>Rename</button>
        <a href={`${chat.url}/html`}>Export HTML</a>
        <a href={`${chat.url}/markdown`}>Export Markdown</a>
        <button class="agent-grave" onClick={() => setDialog("delete")}>
          Delete
        </button>
        <Total />
      </Menu>
      {dialog === "rename" && (
        <RenameDialog
          api={chat.url}
          what="conversation"
          title={chat.title ?? ""}
          onRenamed={retitle}
          onClose={onClose}
        />
      )}
      {dialog === "delete" && (
        <Dialog title="Delete this conversation?" onClose={onClose}>
          <DialogForm action="Delete" style="agent-danger" submit={remove}>
            <p>Its messages and results are erased for good, and a shared link stops working.</p>
            <p class="agent-muted">Its documents stay, and so do its changes to data, which you can still undo.</p>
          </DialogForm>
        </Dialog>
      )}
    </>
  );
}

export function Header({ children }: { children: ComponentChildren }) {
  return (
    <header class="agent-row">
      {children}
      <div class="agent-title">
        <h1>{chat.title ?? "New chat"}</h1>
        <Total />
      </div>
      {chat.log.turns.length > 0 && !chat.isDeleted && <Actions />}
    </header>
  );
}
