import { useEffect, useRef } from "preact/hooks";

/** A script that arrives through innerHTML is inert, so each is replaced by a live copy, in order. */
async function runScripts(container: HTMLElement) {
  for (const inert of container.querySelectorAll("script")) {
    if (!inert.isConnected) continue;
    const script = document.createElement("script");
    for (const { name, value } of inert.attributes) script.setAttribute(name, value);
    script.textContent = inert.textContent;
    const blocks = script.src && !script.noModule && !inert.hasAttribute("async") && /^$|javascript/.test(script.type);
    const loaded =
      blocks && new Promise((done) => ["load", "error"].forEach((end) => script.addEventListener(end, done)));
    inert.replaceWith(script);
    await loaded;
  }
}

/** Markup from a plugin's own code, which is trusted as the plugin is. */
export function PluginHtml({ html, taskId }: { html: string; taskId?: string }) {
  const container = useRef<HTMLDivElement>(null);
  useEffect(() => {
    container.current!.innerHTML = taskId ? html.replaceAll("__DATASETTE_TASK_ID__", taskId) : html;
    runScripts(container.current!);
  }, [html]);
  return <div class="agent-plugin-html" data-task-id={taskId} ref={container} />;
}
