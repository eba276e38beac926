import { boot } from "../boot.ts";
import { chat } from "../chat.ts";

function NoModel() {
  return (
    <div class="agent-card">
      <h3>No model is set up yet</h3>
      {boot.model.problem && <p class="agent-failed">{boot.model.problem.replaceAll("`", "")}</p>}
      {boot.models.length > 0 && <p>Choose one under the message box, or give the site a default.</p>}
      <p>Restart in one of these ways. With no key, on this computer (it needs the extra “local”):</p>
      <pre class="agent-code">datasette agent serve --local</pre>
      <p>With Ollama, llama.cpp or vLLM:</p>
      <pre class="agent-code">datasette agent serve --model-url http://localhost:11434/v1</pre>
      <p>With an API key:</p>
      <pre class="agent-code">{"llm keys set openai\ndatasette agent serve"}</pre>
      <p>
        With plain <code>datasette</code>, also pass <code>-s plugins.datasette-llm.default_model MODEL</code>. Until
        then, a message that starts with <code>/sql</code> runs your own SQL.
      </p>
    </div>
  );
}

export function Welcome() {
  const { databases, firstTable, model } = boot;
  const sample = firstTable ? [`/sql select * from "${firstTable.replaceAll('"', '""')}" limit 10`] : [];
  const hasModel = chat.model ?? model.id;
  const suggestions = chat.page
    ? ["Summarise this", "What stands out here?"].filter(() => hasModel)
    : !hasModel
      ? sample
      : boot.suggestions.length
        ? boot.suggestions
        : ["What is in this data?", ...sample];
  return (
    <div class="agent-welcome">
      <h2>Ask about {chat.page ? "this page" : databases.length === 1 ? databases[0] : "your data"}</h2>
      <p class="agent-muted">
        {databases.length
          ? "Each answer comes with its SQL and its rows, so you can check it."
          : "You may not run SQL here. The agent can still read any table that you may view."}
      </p>
      {!hasModel && <NoModel />}
      <div class="agent-suggestions">
        {suggestions.map((text) => (
          <button class="agent-button" onClick={() => chat.send(text)}>
            {text}
          </button>
        ))}
      </div>
    </div>
  );
}
