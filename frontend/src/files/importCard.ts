// The form on the card, from templates/agent_import.html.
import { chat } from "../chat.ts";

const FORM = ".agent-import form";
const YES = ".agent-card:has(.agent-import) .agent-primary";
const STALE = "Choose Preview again to use what you changed. Until then, Yes is off.";

function importAgain(event: SubmitEvent) {
  const form = event.target as HTMLFormElement;
  if (!form.matches(FORM)) return;
  event.preventDefault();
  const fields = new FormData(form);
  chat.act("import", {
    upload: form.dataset.upload,
    database: fields.get("database"),
    tables: fields.getAll("table").map((name) => `${name}`.trim()),
    append: fields.has("append"),
    readings: JSON.parse(form.dataset.readings!),
  });
}

const isEdited = (form: Element) =>
  [...form.querySelectorAll("input")].some((input) =>
    input.type === "checkbox" ? input.checked : input.value.trim() !== input.defaultValue,
  ) || [...form.querySelectorAll("option")].some((option) => option.defaultSelected && !option.selected);

/** Yes approves what was previewed, so it is off while the fields say something else. */
function markEdited(event: Event) {
  const form = (event.target as Element).closest(FORM);
  if (!form) return;
  const card = form.closest(".agent-card")!;
  const isStale = isEdited(form);
  const reason = card.querySelector(".agent-stale");
  card.querySelector(YES)?.setAttribute("aria-disabled", `${isStale}`); // `disabled` is AskedView's to set
  if (!isStale) reason?.remove();
  else if (!reason)
    form
      .closest("details")!
      .insertAdjacentHTML("afterend", `<p class="agent-warning agent-stale" role="alert">${STALE}</p>`);
}

function holdYes(event: MouseEvent) {
  const yes = (event.target as Element).closest(`${YES}[aria-disabled="true"]`);
  if (!yes) return;
  event.stopPropagation();
  const form = yes.closest(".agent-card")!.querySelector(FORM)!;
  form.closest("details")!.open = true;
  form.querySelector("button")!.focus();
}

export function watchImportCards() {
  document.addEventListener("submit", importAgain);
  document.addEventListener("input", markEdited);
  document.addEventListener("click", holdYes, { capture: true });
}
