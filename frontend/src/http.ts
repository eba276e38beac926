export class Refusal extends Error {
  constructor(
    readonly body: Record<string, unknown>,
    readonly status: number,
  ) {
    super(typeof body.error === "string" ? body.error : `The server answered with status ${status}.`);
  }
}

/** POSTs if there is a body. A stream is dropped unread: the turn goes on, and the page follows the log instead. */
export async function request<T = unknown>(url: string, body?: unknown): Promise<T> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(
    url,
    body === undefined ? { headers } : { method: "POST", headers, body: JSON.stringify(body) },
  );
  if (!response.ok) throw new Refusal(await response.json().catch(() => ({})), response.status);
  if (response.headers.get("content-type")?.includes("json")) return response.json();
  await response.body?.cancel();
  return { ok: true } as T;
}

export const explain = (error: unknown) =>
  error instanceof Refusal ? error.message : "The server could not be reached.";

export async function createConversation(root: string) {
  return (await request<{ conversation_id: string }>(`${root}/api/conversations`, {})).conversation_id;
}

/** Enter sends. Shift+Enter adds a line, and an input method's Enter only confirms its text. */
export const isSend = (event: KeyboardEvent) =>
  event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;
